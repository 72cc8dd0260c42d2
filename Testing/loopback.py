"""A download server of the tests' own."""

import contextlib
import http.server
import io
import threading
import zipfile
import zlib


def zipped(folder, extra=(), trainer="trainer"):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.rglob("*.*"):
            archive.write(file, f"Dataset001/{trainer}/{file.relative_to(folder)}")
        for name in extra:
            archive.writestr(name, "text")
    return buffer.getvalue()


@contextlib.contextmanager
def serving(content, *, cut_at=None, ranges=None):
    """`ranges` gets the byte that each answer began at."""
    tag = f'"{zlib.crc32(content)}"'

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            first = int(self.headers["Range"][6:-1]) if self.headers["If-Range"] == tag else 0
            if ranges is not None:
                ranges.append(first)
            self.send_response(416 if first >= len(content) else 206 if first else 200)
            self.send_header("ETag", tag)
            self.send_header("Content-Length", str(len(content) - first))
            self.end_headers()
            self.wfile.write(content[first:cut_at])

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/model.zip"
        server.shutdown()
