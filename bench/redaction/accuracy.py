"""Scores Memwarden, and any scanner that is installed, on the same samples."""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.redaction.corpus import is_removed_whole
from memwarden import sanitize

# detect-secrets prints only hashes, so its own interpreter is asked for the values.
_DETECT_SECRETS = """
import json, pathlib
from detect_secrets import SecretsCollection
from detect_secrets.settings import default_settings
with default_settings() as settings:
    settings.disable_filters("detect_secrets.filters.common.is_ignored_due_to_verification_policies")
    found = SecretsCollection()
    for file in pathlib.Path().iterdir():
        found.scan_file(file.name)
print(json.dumps([[name, secret.secret_value] for name, secret in found]))
"""


def memwarden(samples):
    return [[(each.start, each.end) for each in sanitize(s.text).redactions] for s in samples]


def gitleaks(program, samples):
    """It has no verification."""
    command = [program, "detect", "--no-git", "--exit-code=0", "--report-path=/dev/stdout"]
    return _scan(samples, command, lambda finding: (finding["File"], finding["Secret"]))


def detect_secrets(python, samples):
    return _scan(samples, [python, "-c", _DETECT_SECRETS], tuple)


def faults(samples, spans):
    """The samples with a secret that was not removed whole, and the clean ones that changed."""
    pairs = list(zip(samples, spans, strict=True))
    missed = [each for each, found in pairs if each.secrets and not is_removed_whole(each, found)]
    return missed, [each for each, found in pairs if found and not each.secrets]


def _scan(samples, command, file_and_value):
    spans = [[] for _ in samples]
    with TemporaryDirectory() as folder:
        for index, sample in enumerate(samples):
            Path(folder, f"{index}.txt").write_bytes(sample.text.encode())
        output = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    for file, value in map(file_and_value, json.loads(output)):
        index = int(Path(file).stem)
        start = samples[index].text.find(value)
        spans[index].append((start, start + len(value)) if start >= 0 else (0, 0))
    return spans
