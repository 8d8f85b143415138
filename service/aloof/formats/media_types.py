"""The parts of a Content-Type header. The standard library's reader is for mail, and crashes on some parameters."""


def split_content_type(header: str) -> tuple[str, dict[str, str]]:
    """The media type, and its parameters by name."""
    media_type, *parameters = header.split(";")
    pairs = (parameter.partition("=") for parameter in parameters)
    return media_type.strip().lower(), {name.strip().lower(): value.strip().strip('"') for name, _, value in pairs}
