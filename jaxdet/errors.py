"""The one error that users are meant to see."""


class JaxdetError(Exception):
    """Input that jaxdet cannot use. The message is one line that names the file and the cause."""
