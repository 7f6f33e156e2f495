"""Measures how well and how fast secrets are removed."""

import argparse
from functools import partial
from itertools import chain
from pathlib import Path

from bench import report
from bench.redaction import accuracy, corpus, speed


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.redaction", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    scoring = commands.add_parser("accuracy", help="secrets removed whole, and clean texts changed")
    scoring.add_argument("files", nargs="*", type=Path, help="more corpora, as JSON lines")
    scoring.add_argument("--seeds", type=int, default=5)
    scoring.add_argument("--gitleaks", metavar="PROGRAM")
    scoring.add_argument("--detect-secrets", metavar="PYTHON", help="one that can import it")
    scoring.add_argument("--show", action="store_true", help="print mistakes, but no unseen one")
    timing = commands.add_parser("speed", help="CPU time from 1 KB up")
    timing.add_argument("--largest", choices=speed.SIZES, default="8 MB")
    arguments = parser.parse_args()
    if arguments.command == "accuracy":
        score(arguments)
    else:
        speed.warming()
        speed.by_size(speed.SIZES[arguments.largest])


def score(arguments):
    seeds = range(arguments.seeds)
    corpora = {
        name: [sample for seed in seeds for sample in corpus.generate(seed, templates)]
        for name, templates in corpus.SETS.items()
    } | {file.name: corpus.read(file) for file in arguments.files}
    detectors = {"Memwarden": accuracy.memwarden}
    if arguments.gitleaks:
        detectors["gitleaks"] = partial(accuracy.gitleaks, arguments.gitleaks)
    if arguments.detect_secrets:
        detectors["detect-secrets"] = partial(accuracy.detect_secrets, arguments.detect_secrets)
    rows = [[name, *_scores(samples, detectors.values())] for name, samples in corpora.items()]
    print(report.table(("Corpus", "With secrets", "Clean", *detectors), rows))
    if arguments.show:
        samples = [each for name in corpora if name not in corpus.UNSEEN for each in corpora[name]]
        for sample in chain(*accuracy.faults(samples, accuracy.memwarden(samples))):
            print("missed " if sample.secrets else "changed", repr(sample.text))


def _scores(samples, detectors):
    secret = sum(bool(sample.secrets) for sample in samples)
    clean = len(samples) - secret
    yield from (f"{secret:,}", f"{clean:,}")
    for detect in detectors:
        missed, changed = accuracy.faults(samples, detect(samples))
        yield f"{1 - len(missed) / max(secret, 1):.1%} / {len(changed) / max(clean, 1):.1%}"


main()
