"""Run the races and print their tables as Markdown: `python -m benchmarks [RACE ...] [--only PATTERN]`."""

import argparse

from benchmarks import boosting, commands, reading

RACES = {
    "boosting": boosting.fitting,
    "memory": boosting.memory,
    "reading": reading.reading,
    "start": commands.start_up,
    "train": commands.training,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("races", nargs="*", metavar="RACE", help=f"any of {', '.join(RACES)}; all by default")
parser.add_argument("--only", default="", metavar="PATTERN", help="run the cases whose name matches")
arguments = parser.parse_args()
for name in arguments.races or RACES:
    print(f"\n## {name}: {RACES[name].__doc__}\n")
    RACES[name](arguments.only)
