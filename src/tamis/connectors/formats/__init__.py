"""The title and text of HTML, Markdown and e-mail, wherever they come from."""

from tamis.errors import BadRequestError


class UnreadableError(BadRequestError):
    """The content is not what its name or type says, or is past a limit."""
