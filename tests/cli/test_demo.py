import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import httpx


def test_the_demo_tells_its_story_and_serves_what_its_curl_line_asks(tmp_path):
    command = [sys.executable, "-m", "regraft", "demo"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            story = ""
            while not (line := demo.stdout.readline()).startswith("curl"):
                assert line, story
                story += line
            *_, body, url = shlex.split(line)
            reply = httpx.post(url, content=Path(body.removeprefix("@")).read_bytes())
        finally:
            demo.send_signal(signal.SIGTERM)

    assert demo.returncode == 0 and reply.json()["version"] >= 1
    gain = re.search(r"2-drifted\n.*: shifted\.\n  Adapted.*\n.*\((\S+)\)", story)
    harm = re.search(r"3-skewed\n.*\n  Kept.*\n.*\n.*gate off.*\((\S+)\)", story)
    assert float(gain[1]) > 5 and float(harm[1]) < -2
    assert "Forgetting" in story and list(tmp_path.iterdir()) == []
