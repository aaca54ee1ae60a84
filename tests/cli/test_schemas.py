"""The JSON Schemas say what the parser does.

Wherever a sample meets a closed object, a list of names or a bounded number in a schema, the parser is given something
wrong there. Its message lists what it takes, which must be what the schema lists. Every such place must be met.
"""

import copy
import functools
import json
import re
import subprocess
import unittest

import jsonschema

from support import RING, ROOT, TUTTI, CommandTest
from test_docs import blocks

SCHEMAS = {path.name: json.loads(path.read_text()) for path in (ROOT / "schemas").glob("*.json")}
RATE = {"bandwidth": "25GB/s", "latency": "1us"}
SWITCH = {"topology": "switch", **RATE}
# What no shipped file or page of the manual shows.
SAMPLES = [
    {"network": {**SWITCH, "backbone": RATE, "switch_reduction": RATE, "routing": "ecmp"}},
    {"network": {"topology": "mesh", **RATE, "dimensions": [{"size": 4, "shape": "full"}]}},
    {"network": {"topology": "dragonfly", **RATE, "groups": 2, "switches_per_group": 2, "nodes_per_switch": 1, "chassis": {"count": 2}}},
    {"network": {"topology": "graph", "hosts": ["a", "b"], "links": {"wire": RATE}, "routes": [{"from": "a", "to": "b", "links": ["wire"]}]}},
    {"extends": "dgx-1", "import": {"nvswitch": True}, "software": {"tutti": {"device_protocols": {"push": "pcie"}}}},
    {"network": SWITCH, "software": {"mine": {"family": "mpich"}}},
    {**RING, "network_model": "fast", "op": "max", "dtype": "int8", "buffers": "heap", "transport": "ipc", "backend": "sim"},
    {**RING, "collective": "allgatherv", "counts": {"skew": 1}, "placement": {"policy": "cyclic"}},
    {**RING, "offload": "triggered", "counters": "naive", "start_order": "same"},
    {**RING, "stragglers": {"delay": "1us"}, "noise": {"mean": "1us"}},
    {**RING, "steps": 3, "fits": "rccl"},
    {"grid": "8x8x8", "boxes": "same", "input": "positive", "direction": "backward", "planning": "estimate"},
    {"kind": "schedule", "collective": "barrier", "levels": [{"size": 2, "rotates": True}], "ranks": [{"steps": [{"signal": 1}, {"wait": 1}]}]},
]
# These are taken out of a machine before it is parsed.
MERGED_FIRST = {"extends", "import"}


def load(text):
    return json.loads(re.sub(r"^\s*//.*", "", text, flags=re.M))


def schema_for(document):
    if document.get("kind") == "schedule":
        return "schedule.schema.json"
    if "grid" in document:
        return "fft.schema.json"
    if "grid" in document:
        return "fft.schema.json"
    if "kind" not in document and "ranks" in document:
        return "scenario.schema.json"
    return "machine.schema.json" if document.keys() & {"network", "node", "extends", "loggops"} else None


def validator(schema, file):
    return jsonschema.Draft7Validator(schema, resolver=jsonschema.RefResolver(file, SCHEMAS[file], store=SCHEMAS))


def places(value, schema, file, path=()):
    """Each part of the value, with the part of the schema that describes it."""
    while "$ref" in schema:
        other, pointer = schema["$ref"].split("#") if "#" in schema["$ref"] else (schema["$ref"], "")
        file = other or file
        schema = functools.reduce(dict.get, pointer.split("/")[1:], SCHEMAS[file])
    if "anyOf" in schema:
        yield from places(value, next(s for s in schema["anyOf"] if validator(s, file).is_valid(value)), file, path)
        return
    yield path, value, schema
    for key, part in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        inner = schema.get("items") or schema.get("properties", {}).get(key) or schema.get("additionalProperties")
        if inner:
            yield from places(part, inner, file, (*path, key))


def choices_in(schema):
    if "enum" in schema:
        return frozenset(schema["enum"])
    return frozenset(schema["properties"]) if schema.get("additionalProperties") is False else None


def all_choices(schema):
    if isinstance(schema, dict) and choices_in(schema):
        yield choices_in(schema)
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from all_choices(part)


class Schemas(CommandTest):
    def documents(self):
        texts = [path.read_text() for folder in ("configs", "scenarios") for path in sorted((ROOT / folder).rglob("*.json"))]
        texts += [block for _, block in blocks("json") if block.startswith("{")]
        self.tutti("init")
        texts.append((self.folder / "scenario.json").read_text())
        texts.append(self.tutti("export", "aurora", "--to", "machine").stdout)
        texts.append(self.tutti("export", self.write("ring.json", RING), "--to", "schedule").stdout)
        return [(document, schema_for(document)) for document in SAMPLES + list(map(load, texts)) if schema_for(document)]

    def objection(self, document, path, value):
        holder = changed = [copy.deepcopy(document)]
        for key in (0, *path)[:-1]:
            holder = holder[key]
        holder[(0, *path)[-1]] = value
        command = "synthesize" if "fits" in document else "show"
        return subprocess.run([TUTTI, command, self.write("probe.json", changed[0])], capture_output=True, text=True).stderr

    def test_every_file_that_we_ship_show_or_write_fits_its_schema(self):
        for schema in SCHEMAS.values():
            jsonschema.Draft7Validator.check_schema(schema)
        for document, file in self.documents():
            with self.subTest(document=str(document)[:200]):
                validator(SCHEMAS[file], file).validate(document)
        self.assertFalse(validator(SCHEMAS["scenario.schema.json"], "scenario.schema.json").is_valid({**RING, "rank": 2}))

    def test_the_parser_takes_the_keys_names_and_numbers_that_the_schemas_list(self):
        met, bounded = set(), set()
        for document, file in self.documents():
            for path, value, schema in places(document, SCHEMAS[file], file):
                choices = choices_in(schema)
                if choices and choices not in met and value is not None:
                    wrong = {**value, "zzzzzzzzzz": 1} if isinstance(value, dict) else "zzzzzzzzzz"
                    listed = re.search(r'"zzzzzzzzzz";.* choose from: (.*)', self.objection(document, path, wrong))
                    if listed:
                        met.add(choices)
                        with self.subTest(path=path):
                            self.assertEqual(set(listed[1].split(", ")) - {"source", "$schema"}, choices - MERGED_FIRST)
                if "maximum" in schema and id(schema) not in bounded:
                    bounded.add(id(schema))
                    if bounds := re.search(r"number from (\S+) to (\S+)$", self.objection(document, path, -7), re.M):
                        with self.subTest(path=path):
                            self.assertEqual(tuple(map(float, bounds.groups())), (schema["minimum"], schema["maximum"]))
        self.assertEqual(set(all_choices(SCHEMAS)) - met, set())


if __name__ == "__main__":
    unittest.main()
