"""Prints gsmcodecs' GSM tables: the kind, language, septet and code point of each character."""

from gsmcodecs.charmaps import GSMCHARMAPS

ESCAPE = 0x1B

for language, tables in GSMCHARMAPS.items():
    for name, kind in [("locking", "locking"), ("singleShift", "single")]:
        for septet, code_point in tables.get(name, {}).get("decode", {}).items():
            if septet != ESCAPE:
                print(kind, language, septet, code_point)
