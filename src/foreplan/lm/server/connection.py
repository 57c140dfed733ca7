"""The way to one server: the only code that sends anything, or that sees the key."""

import asyncio
import ipaddress
import os
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec
import openai

from foreplan.core.errors import InputError, ModelError
from foreplan.core.model import ModelUnavailable
from foreplan.core.notices import notify
from foreplan.lm.server.gate import Gate

T = TypeVar("T")

_CONNECT_SECONDS = 5.0
_LONGEST_WAIT = 600.0  # For one request with all its retries, unless the timeout asks for more.
_REAL_KEY = 12  # A shorter key, such as "ollama", may be a word of an honest reply.
_NO_ADDRESS = 'the base URL must be an address such as "http://127.0.0.1:8000/v1".'
_MASKED_KEY = re.compile(r"[\w-]+\*{3,}[\w-]*")


class Rejected(ModelError):
    """The server will not take this request, however often it is sent."""

    def __init__(self, message: str, status: int = 400, cause: str = "") -> None:
        super().__init__(message)
        self.status, self.cause = status, cause
        """The server's own words, with the code and the parameter that it names."""


class KeyRefused(ModelUnavailable):
    """The key is wrong, or may not be used for this."""


class Connection:
    def __init__(
        self, base_url: str, key: str | None, concurrency: int, timeout: float, retries: int
    ) -> None:
        url = _checked(base_url)
        self.root = url.removesuffix("/v1") if urlsplit(url).path else url
        self.has_v1 = self.root != url
        self.gate = Gate(concurrency)
        self.counts: Counter[str] = Counter()
        self._key = (os.environ.get("OPENAI_API_KEY", "") if key is None else key).strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise InputError("the API key holds a space, or a character that is not ASCII.")
        self._spellings = re.compile("".join(map(_spellings, self._key)))
        self.address = self._without_key(url)
        """For people to read: a gateway may take the key in its path."""
        self._timeout, self._retries, self._reached = timeout, retries, False
        transport = self._transport(url)
        try:
            self._client = openai.AsyncOpenAI(
                base_url=url,
                api_key=self._key or "none",
                max_retries=retries,
                timeout=openai.Timeout(timeout, connect=_CONNECT_SECONDS),
                http_client=transport,
            )
        except Exception:  # The client reads an address more strictly, and has no class for that.
            raise InputError(_NO_ADDRESS) from None

    def _transport(self, url: str) -> Any:
        try:
            return openai.DefaultAsyncHttpxClient(
                # A redirect would send the prompt to a place that the user did not name.
                follow_redirects=False,
                # So would a proxy, for a server on this machine.
                trust_env=not _is_this_machine(url),
                # Loading certificates takes longer than a request, and plain HTTP uses none.
                verify=urlsplit(url).scheme == "https",
                event_hooks={"response": [self._on_response]},
            )
        except Exception as error:
            kind = type(error).__name__  # Its words may quote the proxy's password.
        raise InputError(
            f"the environment's proxy or certificates cannot be used ({kind}). Check ALL_PROXY, "
            "HTTPS_PROXY, HTTP_PROXY and SSL_CERT_FILE. A socks5:// proxy needs socksio."
        )

    async def close(self) -> None:
        await self._client.close()

    async def ask(self, prompt: str, path: str, body: Mapping[str, Any], shape: type[T]) -> T:
        """Wait for a turn, which the prompt decides, and send."""
        async with self.gate.turn(prompt):
            return await self.send(path, body, shape)

    async def send(self, path: str, body: Mapping[str, Any] | None, shape: type[T]) -> T:
        """POST the body, or GET if there is none. The client retries all faults but garbage."""
        for attempt in range(self._retries + 1):
            content = self._without_key((await self._exchange(path, body)).decode(errors="replace"))
            try:
                return msgspec.json.decode(content, type=shape)
            except (msgspec.DecodeError, RecursionError):
                self.counts["garbled"] += 1
                await asyncio.sleep(min(1.0, 0.02 * 2**attempt))
        shown = self._safe(content)[:120] or "nothing"
        raise ModelError(f"the server at {self.address} answers with garbage: {shown}")

    async def _exchange(self, path: str, body: Mapping[str, Any] | None) -> bytes:
        client, first = self._client, not self._reached
        self._reached = True
        try:
            async with asyncio.timeout(max(_LONGEST_WAIT, 2 * self._timeout)):
                if body is not None:
                    return await client.post(path, cast_to=bytes, body=body)
                if first:
                    # A wrong address should fail now, and not after every retry.
                    try:
                        hasty = client.with_options(max_retries=0, timeout=2 * _CONNECT_SECONDS)
                        return await hasty.get(path, cast_to=bytes)
                    except openai.APIConnectionError as error:
                        if re.search("Connect|Timeout", type(error.__cause__).__name__):
                            raise
                    except openai.APIStatusError as error:
                        await asyncio.sleep(_retry_after(error))
                return await client.get(path, cast_to=bytes)
        except UnicodeEncodeError:
            raise InputError("the text is not valid Unicode.") from None
        except (TimeoutError, openai.APIConnectionError) as error:
            failure: ModelError = ModelUnavailable(self._unreached(error))
        except openai.APIStatusError as error:
            failure = self._failure(error)
        # Raised out here, so that it does not carry the client's error, and with it the key.
        raise failure

    async def _on_response(self, response: Any) -> None:
        status = response.status_code
        self.counts["requests"] += 1
        self.counts["busy or failed"] += status == 429 or status >= 500
        if status == 501 or (status == 429 and b"insufficient_quota" in await response.aread()):
            response.headers["x-should-retry"] = "false"
        elif status in (429, 503, 529):
            notify(f"The server is busy ({status}). Waiting, and trying again.")

    def _unreached(self, error: Exception) -> str:
        if type(error.__cause__).__name__ == "ConnectTimeout":
            cause = "the connection timed out. Check the host, the port, and http or https."
        elif isinstance(error, TimeoutError | openai.APITimeoutError):
            cause = "no answer in time. If it is slow, see --request-timeout and --concurrency."
        else:
            cause = self._safe(_root_cause(error))
        return f"cannot reach a server at {self.address}: {cause}"

    def _failure(self, error: openai.APIStatusError) -> ModelError:
        status, fields = error.status_code, _error_fields(error.body)
        words = self._safe(str(fields.get("message") or error.response.reason_phrase))[:400]
        message = f"the server at {self.address} answers {status}: {words}"
        if status == 401 or re.search(r"(?i)valid api.key|api.key (not valid|expired)", words):
            given = "Check" if self._key else "Set"
            return KeyRefused(f"{message.rstrip('.')}. {given} OPENAI_API_KEY.")
        if 300 <= status < 400:
            place = self._safe(error.response.headers.get("location", "").partition("?")[0])
            return ModelUnavailable(f"{message}. It points to {place}, which is not followed.")
        if status in (402, 408, 429) or status > 501:
            return ModelUnavailable(message)
        if status == 500:
            return ModelError(message)
        named = f"'{fields['param']}'" if fields.get("param") else ""
        return Rejected(message, status, self._safe(f"{words} {named} {fields.get('code')}"))

    def _without_key(self, text: str) -> str:
        return self._spellings.sub("[key]", text) if len(self._key) >= _REAL_KEY else text

    def _safe(self, text: str) -> str:
        """Servers quote the key that they refuse, whole or in part."""
        text = self._without_key(text)
        if self._key:
            text = re.sub(rf"\b{re.escape(self._key)}\b", "[key]", text)
        return " ".join(_MASKED_KEY.sub("[key]", text[:2000]).split())


def _checked(address: str) -> str:
    """The address is not quoted in an error, since it may hold a secret."""
    try:
        parts = urlsplit(address.strip())
        is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_address = False
    if not is_address or re.search(r"[\x00-\x20\x7f]", address.strip()):
        raise InputError(_NO_ADDRESS)
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(
            "the base URL cannot hold a password or a query. Put the key in OPENAI_API_KEY."
        )
    return parts.geturl().rstrip("/")


def _is_this_machine(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    with suppress(ValueError):
        number = ipaddress.ip_address(host)
        return number.is_loopback or number.is_unspecified
    return f".{host}".rstrip(".").endswith(".localhost")


def _spellings(character: str) -> str:
    """A pattern for it as it stands, and as JSON or a URL may escape it."""
    backslash = r"\\?" * (character in '/"\\')
    return rf"(?:{backslash}{re.escape(character)}|(?:\\u00|%)(?i:{ord(character):02x}))"


def _retry_after(error: openai.APIStatusError) -> float:
    with suppress(ValueError):
        return min(120.0, max(0.0, float(error.response.headers.get("retry-after", 0))))
    return 1.0


def _root_cause(error: BaseException) -> str:
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    if isinstance(error, ConnectionError) and error.errno:
        return f"{os.strerror(error.errno).lower()}. Is it running, on that port?"
    return str(error) or type(error).__name__


def _error_fields(body: object) -> Mapping[str, Any]:
    """Gemini wraps its error in a list, Ollama may give bare text, and FastAPI says "detail"."""
    if isinstance(body, list) and body:
        return _error_fields(body[0])
    if not isinstance(body, dict):
        return {"message": body}
    if "message" in body:
        return body
    return _error_fields(body.get("error") or str(body.get("detail") or body))
