"""Why a render gave nothing, where the proxy has no reason of its own to give."""


class NoBrowser(Exception):
    """There is none that is safe to use. The message says what to do."""


class RenderFailed(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
