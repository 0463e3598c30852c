"""A benchmark after FELICS: cycles, RAM and code for each cipher, scenario and device."""
