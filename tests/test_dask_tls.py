import subprocess
import sys

_TWO_CONNECTIONS = """
import socket, ssl, trustme
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ifsce.dask_tls import dask_setup

authority = trustme.CA()
server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
authority.issue_cert("node").configure_cert(server)
authority.configure_trust(client)

def connected():
    near, far = socket.socketpair()
    with ThreadPoolExecutor() as threads:
        peer = threads.submit(client.wrap_socket, far, server_hostname="node")
        return server.wrap_socket(near, server_side=True), peer.result()

dask_setup(None)
(healthy, its_peer), (broken, gone) = connected(), connected()
gone.close()
with suppress(OSError):
    while True:
        broken.send(b"anyone there?")
healthy.setblocking(False)
try:
    healthy.recv_into(bytearray(1))
except OSError as error:
    print(type(error).__name__)
"""


def test_a_connection_outlives_a_write_to_another_whose_peer_has_gone():
    done = subprocess.run([sys.executable, "-c", _TWO_CONNECTIONS], capture_output=True, text=True)
    assert done.stdout.strip() == "SSLWantReadError", done.stderr
