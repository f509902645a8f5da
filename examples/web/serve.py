"""Serves the playground, or another folder, with the two headers that give a page threads."""

import argparse
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class IsolatingHandler(SimpleHTTPRequestHandler):
    def end_headers(self) -> None:
        self.send_header("Cross-Origin-Opener-Policy", "same-origin")
        self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        super().end_headers()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int, nargs="?", default=8000)
    parser.add_argument("--directory", default=str(Path(__file__).resolve().parents[2] / "build/playground"))
    options = parser.parse_args()
    if not Path(options.directory).is_dir():
        parser.error(f"there is no folder {options.directory}; examples/web/build.sh makes the playground's")
    handler = partial(IsolatingHandler, directory=options.directory)
    server = ThreadingHTTPServer(("127.0.0.1", options.port), handler)
    print(f"http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()
