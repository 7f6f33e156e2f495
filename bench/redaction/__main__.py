"""Measures how well and how fast secrets are removed."""

import argparse
from functools import partial
from pathlib import Path

from bench.redaction import accuracy, corpus, speed


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.redaction", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    scoring = commands.add_parser("accuracy", help="secrets removed whole, and clean texts changed")
    scoring.add_argument("files", nargs="*", type=Path, help="JSON lines; default: our generator")
    scoring.add_argument("--seeds", type=int, default=10)
    scoring.add_argument("--gitleaks", metavar="PROGRAM")
    scoring.add_argument("--detect-secrets", metavar="PYTHON", help="one that can import it")
    scoring.add_argument("--show", action="store_true", help="print Memwarden's mistakes")
    timing = commands.add_parser("speed", help="CPU time from 1 KB up")
    timing.add_argument("--largest", choices=speed.SIZES, default="8 MB")
    arguments = parser.parse_args()
    if arguments.command == "accuracy":
        score(arguments)
    else:
        speed.warming()
        speed.clean_write()
        speed.longest_hold(speed.SIZES[arguments.largest])
        speed.by_size(speed.SIZES[arguments.largest])


def score(arguments):
    sets = map(corpus.read, arguments.files) if arguments.files else None
    samples = [each for one in sets or map(corpus.generate, range(arguments.seeds)) for each in one]
    secret = sum(bool(sample.secrets) for sample in samples)
    clean = len(samples) - secret
    detectors = {"Memwarden": accuracy.memwarden}
    if arguments.gitleaks:
        detectors["gitleaks"] = partial(accuracy.gitleaks, arguments.gitleaks)
    if arguments.detect_secrets:
        detectors["detect-secrets"] = partial(accuracy.detect_secrets, arguments.detect_secrets)
    print(f"{secret} texts with secrets, {clean} clean")
    for name, detect in detectors.items():
        missed, changed = accuracy.faults(samples, detect(samples))
        whole, damaged = 1 - len(missed) / max(secret, 1), len(changed) / max(clean, 1)
        print(f"{name}: {whole:.1%} removed whole, {damaged:.1%} of clean texts changed")
        for sample in missed + changed if arguments.show and name == "Memwarden" else ():
            print("  missed " if sample.secrets else "  changed", repr(sample.text))


main()
