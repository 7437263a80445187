"""Each benchmark runs bertqa beside its peer: `python -m benchmarks.NAME --help`."""
