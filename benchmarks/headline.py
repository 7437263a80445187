"""The README's GPU figures in one run, each beside its baseline."""

import argparse

from benchmarks import accuracy, answer_speed, network_speed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("squad", help="SQuAD 2.0 dev")
    parser.add_argument("--model")
    parsed = parser.parse_args()
    arguments = [parsed.squad, *(["--model", parsed.model] if parsed.model else [])]
    answer_speed.main(arguments)
    accuracy.main([*arguments, "--backends", "cuda:fp16", "cuda:fp8", "pytorch:fp32"])
    network_speed.main(["--shapes", "1x384", "32x384", "128x384", "--skip", "eager", "tensorrt", "kernels"])


if __name__ == "__main__":
    main()
