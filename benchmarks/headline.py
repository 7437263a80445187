"""The README's GPU figures in one run, each beside its baseline."""

import argparse
import subprocess
import sys


def run(name, *arguments):
    """In a process of its own, since what suits one PyTorch baseline would slow another."""
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("squad", help="SQuAD 2.0 dev")
    parser.add_argument("--model")
    parsed = parser.parse_args()
    arguments = [parsed.squad, *(["--model", parsed.model] if parsed.model else [])]
    run("answer_speed", *arguments)
    run("accuracy", *arguments, "--backends", "cuda:fp16", "cuda:fp8", "pytorch:fp32")
    run("network_speed", "--shapes", "1x384", "32x384", "128x384", "--skip", "eager", "tensorrt", "kernels")


if __name__ == "__main__":
    main()
