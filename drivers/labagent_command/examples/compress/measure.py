"""One run: compress a made-up server log with the knobs on stdin, and print the metrics."""

import json
import random
import sys
import time
import zlib

STRATEGIES = {
    "default": zlib.Z_DEFAULT_STRATEGY,
    "filtered": zlib.Z_FILTERED,
    "huffman": zlib.Z_HUFFMAN_ONLY,
    "rle": zlib.Z_RLE,
    "fixed": zlib.Z_FIXED,
}


def server_log() -> bytes:
    rng = random.Random(0)
    paths = [f"/api/{noun}/{verb}" for noun in ("users", "orders", "items") for verb in ("get", "list", "put")]
    return "".join(
        f"{1_700_000_000 + line // 7} user{rng.randrange(200)} GET {rng.choice(paths)}"
        f"?page={rng.randrange(20)} status={rng.choice((200, 200, 200, 404))} took={rng.randrange(900)}ms\n"
        for line in range(12_000)
    ).encode()


def main() -> None:
    knobs = json.load(sys.stdin)["knobs"]
    flags = (
        knobs["level"],
        zlib.DEFLATED,
        knobs["window_bits"],
        knobs["memory"],
        STRATEGIES[knobs["strategy"]],
    )
    log, times = server_log(), []
    for _ in range(3):  # the quickest of three is the least disturbed by other programs
        start = time.perf_counter()
        compressor = zlib.compressobj(*flags)
        packed = compressor.compress(log) + compressor.flush()
        times.append(time.perf_counter() - start)
    print(json.dumps({"time": 1000 * min(times), "size": len(packed)}))


if __name__ == "__main__":
    main()
