"""What the adapters of chat APIs have in common."""

from abc import abstractmethod

from gateway.models.service import Completion, OnText, Prompt, Writer
from gateway.providers.faults import Fault, ProviderError
from gateway.providers.link import Link
from gateway.providers.service import Reply


class _BadRequest(ProviderError):
    """The service would not start on the request, so no text has been passed on."""


class ChatWriter(Writer):
    @abstractmethod
    async def chat(
        self, link: Link, model: str, prompt: Prompt, on_text: OnText | None
    ) -> Completion: ...

    def failure(self, reply: Reply) -> ProviderError | None:
        if reply.status in (400, 422):
            return _BadRequest(Fault.REJECTED, f"status {reply.status}")
        return super().failure(reply)

    async def write(
        self, link: Link, model: str, prompt: Prompt, on_text: OnText | None = None
    ) -> Completion:
        try:
            completion = await self.chat(link, model, prompt, on_text)
        except _BadRequest:
            if prompt.schema is None:
                raise
            # Each service enforces its own subset of JSON Schema, and some enforce none.
            completion = await self.chat(link, model, prompt._replace(schema=None), on_text)
        if not (completion.text.strip() or completion.cut):
            # A page's text can bring this about, so it says nothing of the service's health.
            raise ProviderError(Fault.REJECTED, "the model wrote nothing")
        return completion


def ended_early() -> ProviderError:
    return ProviderError(Fault.UNAVAILABLE, "its stream ended early")
