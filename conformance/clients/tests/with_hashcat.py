"""Has hashcat recover a known word from its hashes, after its own self-test of each mode."""

import hashlib
import hmac
import subprocess
import sys
import zlib
from base64 import b64encode
from pathlib import Path

WORD, SALT = b"crane", b"wetland"
stretched = hashlib.pbkdf2_hmac("sha256", WORD, SALT, 10)
HASHES = {
    0: hashlib.md5(WORD).hexdigest(),
    10: hashlib.md5(WORD + SALT).hexdigest() + ":wetland",
    100: hashlib.sha1(WORD).hexdigest(),
    160: hmac.new(SALT, WORD, "sha1").hexdigest() + ":wetland",
    600: "$BLAKE2$" + hashlib.blake2b(WORD).hexdigest(),
    1400: hashlib.sha256(WORD).hexdigest(),
    1700: hashlib.sha512(WORD).hexdigest(),
    10900: f"sha256:10:{b64encode(SALT).decode()}:{b64encode(stretched).decode()}",
    11500: f"{zlib.crc32(WORD):08x}:00000000",
    17400: hashlib.sha3_256(WORD).hexdigest(),
}

for mode in [int(word) for word in sys.argv[1:]] or HASHES:
    Path("hash").write_text(HASHES[mode])
    command = f"hashcat --quiet --potfile-disable -D 1 -O -n 8 -u 8 --force -a 3 -m {mode} hash ?l?lane"
    output = subprocess.run(command.split(), stdout=subprocess.PIPE, text=True).stdout
    print(mode, output.strip(), flush=True)
    assert ":crane" in output and "self-test failed" not in output
