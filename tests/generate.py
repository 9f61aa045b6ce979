"""Random input for property tests. Each takes a seeded `random.Random`."""

ALPHABET = 'ab :"\\{}[]\t\r\n\x00\x1b\x85\u2028é世\U0001f600'


def text(rng, alphabet=ALPHABET, longest=12):
    return "".join(rng.choices(alphabet, k=rng.randrange(longest)))


def json_value(rng, depth=3):
    kind = rng.randrange(7 if depth else 5)
    if kind == 5:
        return [json_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    if kind == 6:
        return {text(rng): json_value(rng, depth - 1) for _ in range(rng.randrange(4))}
    return [None, rng.random() < 0.5, rng.randrange(-5, 100), rng.randrange(-50, 50) / 4, text(rng)][kind]


def chunks(rng, data):
    """`data`, cut at random places."""
    cuts = sorted(rng.randrange(len(data) + 1) for _ in range(rng.randrange(len(data) + 1)))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)])]


def damaged(rng, value, chance=0.15):
    """A JSON value with some of its parts replaced or dropped."""
    if rng.random() < chance:
        return json_value(rng, 2)
    if isinstance(value, dict):
        return {key: damaged(rng, item, chance) for key, item in value.items() if rng.random() > chance / 2}
    return [damaged(rng, item, chance) for item in value] if isinstance(value, list) else value
