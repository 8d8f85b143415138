"""The image's health check: exits with 0 if the service in this container is ready."""

import http.client
import os
import ssl
import sys

address = "127.0.0.1", int(os.environ["ALOOF_PORT"])
if os.environ.get("ALOOF_TLS_CERT"):
    # The certificate names the service, not this address, and nothing secret is sent.
    connection = http.client.HTTPSConnection(*address, context=ssl._create_unverified_context())
else:
    connection = http.client.HTTPConnection(*address)
connection.request("GET", "/readyz")
reply = connection.getresponse()
print(reply.read().decode())
sys.exit(reply.status != 200)
