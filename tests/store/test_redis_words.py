import random

from hiredis import pack_command

from aloof.store.redis.pipe import pack_words


def test_remembered_keys_are_packed_as_the_whole_command_would_be():
    chance, kinds = random.Random(0), ["", "é\r\n", b"\n\xff*1", b"", 0, -1, 2**62, "1"]
    for _ in range(500):
        keys = chance.choices(["a", "b\n", "{é}", b"a"], k=chance.randrange(3))
        arguments = chance.choices(kinds, k=chance.randrange(12))
        words = (chance.choice(["EVALSHA", "EVAL"]), chance.choice(["d1", "d2"]), len(keys), *keys, *arguments)
        assert pack_words(words) == pack_command(words)
