"""No search is trusted: one that lies cannot get wrong code proved.

Each case also takes away the check that stops the lie, to show that nothing else does.
"""

import pytest
from support.proofs import built, verdict

from codegen.check.prove import result
from codegen.check.prove.execute.invariant import Invariant
from codegen.check.prove.execute.search.loops import Loop
from codegen.check.prove.lockstep.invariant import JointInvariant
from codegen.check.prove.lockstep.meeting import Meeting
from codegen.check.prove.lockstep.search import induction
from codegen.check.prove.lockstep.search.survey import Survey
from codegen.check.prove.residues.equalities import Equalities
from codegen.check.prove.residues.search.limbs import Search as LimbSearch
from codegen.check.prove.residues.search.samples import Samples
from codegen.check.prove.residues.terms import Terms
from codegen.check.prove.words.checker.graph import Graph
from codegen.check.prove.words.search.sweep import Search

M4 = "cortex-m4"


def status(source, right, faulty, claim="result"):
    unit, other = (built(M4, source=source.format(each)) for each in (right, faulty))
    return verdict(unit.prove(other.text), claim).status


@pytest.fixture(autouse=True)
def no_samples(monkeypatch):
    """Only the proof for every length is wanted."""
    monkeypatch.setattr(result.WordResult, "_sampled", lambda *_: "")


def test_a_search_that_says_all_bits_are_equal(monkeypatch):
    case = "export fn probe(x: u32) -> u32 {{ return x {} }}", "", "^ u32(x == 0x1badcafe)"
    monkeypatch.setattr(Search, "equate", lambda *_: True)
    assert status(*case) == "wrong"
    monkeypatch.setattr(Graph, "equate", lambda *_, **__: True)
    assert status(*case) == "proved"


def test_a_search_that_keeps_every_guess_about_a_count(monkeypatch):
    source = """export fn probe(data: inout [u8], table: [u8; 200]) {{
        for i in 0..{} {{ data[i] ^= table[i] }}
    }}"""
    case = source, "min(len(data), 200)", "len(data)", "conduct"
    weaken = Loop._weaken
    monkeypatch.setattr(Loop, "_retreat", lambda *_: False)
    monkeypatch.setattr(Loop, "_weaken", lambda loop, state: weaken(loop, loop.entry))
    assert status(*case) != "proved"
    monkeypatch.setattr(Invariant, "is_kept", lambda *_: True)
    assert status(*case) == "proved"


def test_a_search_that_takes_changing_bits_for_fixed(monkeypatch):
    source = """export fn probe(data: inout [u32], x: u32) {{
        var key = x
        for i in 0..len(data) {{
            data[i] ^= key
            key ^= {}
        }}
    }}
    schedule probe {{ unroll none }}"""
    case = source, "0", "u32(i == 3001)"
    widened = induction.Induction.widened

    def as_at_first(invariant):
        return {place: invariant.visits[0].bits[place] for place in invariant.places()}

    def hasty(loop, state):
        going = widened(loop, state)
        return going if loop.trips < 6 else None

    monkeypatch.setattr(induction, "bits_for", as_at_first)
    monkeypatch.setattr(induction.Induction, "widened", hasty)
    assert status(*case) == "not proved"
    monkeypatch.setattr(JointInvariant, "is_kept", lambda *_: True)
    assert status(*case) == "proved"


def test_a_search_that_overlooks_a_store(monkeypatch):
    source = "export fn probe(data: inout [u32]) {{ for i in 0..len(data) {{ data[i] += {} }} }}"
    case = source, "1", "1 + u32(data[i] == 0x1badcafe)"
    stops = Survey.stops

    def unchecked(survey, **options):
        with monkeypatch.context() as patch:
            patch.setattr(Meeting, "is_level", lambda *_: True)
            return stops(survey, **options)

    monkeypatch.setattr(Survey, "stops", unchecked)
    assert status(*case) == "not proved"
    monkeypatch.setattr(Meeting, "has_tapes", lambda *_: True)
    assert status(*case) == "proved"


def test_a_search_that_offers_another_value_for_a_limb(monkeypatch):
    terms = Terms()
    known = Equalities(terms)
    LimbSearch(known, Samples(terms), 16)
    x = terms.unknown(0, 3328)
    wanted = terms.bits(x * 77, 0, 16)
    known.turn_to_machine()
    monkeypatch.setattr(LimbSearch, "seen", lambda *_: wanted)
    other = terms.bits(x * 78, 0, 16)
    known.give_way(other, wanted)
    assert other.key != wanted.key and known.latest(other) is other
    assert terms.bits(x * (77 + 65536), 0, 16).key == wanted.key
