"""Keys and contexts that an op would misread are refused by the compiler or the linker."""

import subprocess

import pytest
from support.words import unit_of

from codegen.errors import InputError

ARM = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", "-nostdlib", "-Wl,-e,main"]


def write_unit(folder, cpu: str, ops: list[str], allow: str = ""):
    folder.mkdir(exist_ok=True)
    for name, text in unit_of(cpu, ops, opt="size", allow=allow).files.items():
        (folder / name).write_text(text)


def succeeds(*command) -> bool:
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize("name", ["aes128", "aes256", "piccolo80", "prince", "roadrunner80"])
def test_c_cannot_decrypt_with_the_keys_for_encryption(name, tmp_path):
    write_unit(tmp_path, "c", [f"{name}_expand", f"{name}_expand_decrypt", f"{name}_decrypt"])

    def compiles(expand: str) -> bool:
        (tmp_path / "main.c").write_text(f"""
            #include "unit.h"
            void run(void *block, const uint8_t *key) {{
                {name}_{expand}_keys_t keys;
                {name}_{expand}(keys, key);
                {name}_decrypt(block, keys);
            }}""")
        return succeeds("cc", "-fsyntax-only", tmp_path / "main.c")

    assert compiles("expand_decrypt")
    assert not compiles("expand")


def test_a_source_cannot_decrypt_with_the_keys_for_encryption():
    source = """
        from aes import Block, Keys, aes128_decrypt
        export fn wrong(block: inout Block, keys: Keys) { aes128_decrypt(block, keys) }
    """
    with pytest.raises(InputError, match="Aes128DecryptKeys"):
        unit_of("cortex-m4", (), source)


@pytest.mark.parametrize(
    ("maker", "user"),
    [
        ("ghash_init", "ghash_final"),
        ("aes128_ccm_init", "aes128_ccm_seal"),
        pytest.param("aes128_gcm_init", "aes128_gcm_seal", marks=pytest.mark.long),
        pytest.param("aes128_ctr_init", "aes128_ctr_xor", marks=pytest.mark.long),
    ],
)
def test_a_context_does_not_link_across_policies(maker, user, tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }\n")
    write_unit(tmp_path / "user", "cortex-m4", [user], "lookups")
    files = [tmp_path / name for name in ("main.c", "user/unit.S", "maker/unit.S")]
    for allow in ("lookups", ""):
        write_unit(tmp_path / "maker", "cortex-m4", [maker], allow)
        assert succeeds(*ARM, *files, "-o", tmp_path / "image") == (allow == "lookups")
