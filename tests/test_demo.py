import json
import re
import subprocess
import sys

from jaxdet.cli import main


def test_the_demo_raises_ap_and_says_that_its_clip_is_generated(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    before, after = map(float, re.search(r"AP50 (\S+) before, (\S+) after", said).groups())
    assert "generated" in said and after > before + 20
    losses = [json.loads(line)["loss"] for line in (tmp_path / "adapted" / "log.jsonl").read_text().splitlines()]
    assert losses[-1] < losses[0] and (tmp_path / "adapted" / "model" / "model.json").is_file()


def test_help_does_not_import_jax():
    ran = subprocess.run([sys.executable, "-X", "importtime", "-m", "jaxdet", "--help"], capture_output=True, text=True)
    assert ran.returncode == 0 and "adapt" in ran.stdout and not re.search(r"\| +jax$", ran.stderr, re.MULTILINE)
