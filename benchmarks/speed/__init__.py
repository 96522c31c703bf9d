"""Each goal of docs/performance.md, as a ratio of two times from one run: python -m benchmarks.speed"""
