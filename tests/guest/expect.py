"""Compares a trace of inject.c with the cases that it was given."""

from harness import rows

CELL_BYTES = 64


def cell(number):
    return f"cells+{number * CELL_BYTES:#x}"


def check_cases(trace, cases, *argv, place=None, whole=True):
    """Each case's address is sampled, and only ever in its function and with its values.

    `argv` goes to memrep. `place` is (key, the start of its label) for cells that are not in the variable.
    Unless the trace is `whole`, only some case must be sampled."""
    assert cases
    place_key = place[0] if place else "symbol_daddr"
    keys = list(dict.fromkeys(key for case in cases for key in case.expect))
    found = rows(trace, ",".join(["sym", place_key, *keys]), *argv)
    wrong, missing = [], 0
    for number, case in enumerate(cases):
        function = f"case_{number:02}"
        if place:
            own = [row for row in found if row["sym"] == function and row[place_key].startswith(place[1])]
        else:
            own = [row for row in found if row[place_key] == cell(number)]
        expected = {"sym": function, **{key: str(label) for key, label in case.expect.items()}}
        seen = [{key: row[key] for key in expected} for row in own]
        missing += not seen
        if (whole and not seen) or any(labels != expected for labels in seen):
            found_instead = [dict(labels.items() - expected.items()) for labels in seen]
            wrong.append(f"case {case}: found {found_instead or 'nothing'}, expected {expected}")
    assert not wrong, "\n".join(wrong)
    assert missing < len(cases)
