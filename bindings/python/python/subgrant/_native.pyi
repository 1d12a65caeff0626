from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias, TypeVar, Unpack, final

from ._aio import AsyncStore, AsyncVerifier
from ._records import Agent, Caveats, Delegate, HopUsage, Inspection, KeyInfo, Receipt
from ._types import Claim, Facts, Instant, Limits, Many, Money, Options, StrPath, Terms

__all__ = [
    "AgentKey",
    "ApproverKey",
    "Decision",
    "Holder",
    "Home",
    "Keyring",
    "Pending",
    "Report",
    "Store",
    "Token",
    "Verified",
    "Verifier",
    "_deepcopy",
    "_quote",
]

_AnyToken: TypeAlias = str | Token | Verified | Holder
_Shape: TypeAlias = Callable[[Any], object]
_T = TypeVar("_T")

def _deepcopy(value: _T) -> _T: ...
def _quote(text: str) -> str: ...

@final
class Keyring:
    """The root keys. Issuers and verifiers hold them; agents never do."""

    @staticmethod
    def generate() -> Keyring:
        """A keyring with one new key, in memory only."""
    @staticmethod
    def from_json(text: str) -> Keyring:
        """Reads what `expose_json` gave."""
    @staticmethod
    def load(path: StrPath, *, create: bool = False) -> Keyring:
        """The keyring in this file. It saves its own changes, and sees those of other processes."""
    def expose_json(self) -> str:
        """The keyring with its secrets, to store where no agent can read it."""
    def mint(
        self, *, subject: str, agent: str, scopes: Many[str], **terms: Unpack[Limits]
    ) -> Token:
        """Makes a root token. It needs `ttl` or `expires`."""
    def rotate(self) -> str:
        """Adds a key that mints from now on, and gives its id. Older tokens still verify."""
    def retire(self, key_id: str) -> None:
        """Ends every token under this key."""
    def keys(self) -> list[KeyInfo]:
        """Every key, oldest first."""
    def agent_key(self, name: str, *, key_id: str | None = None) -> AgentKey:
        """An agent's key, under the root key that mints unless `key_id` names another."""
    def approver_key(self, name: str, *, key_id: str | None = None) -> ApproverKey:
        """A person's key, under the root key that mints unless `key_id` names another."""

@final
class Token:
    """A token as its holder has it. Nothing that it says is fact until a verifier agrees."""

    def __new__(cls, text: str) -> Self: ...
    def __deepcopy__(self, _memo: object) -> Self: ...
    def expose(self) -> str:
        """The text, which is a secret. `str` and `repr` never give it."""
    def delegate(self, *, agent: str, **terms: Unpack[Terms]) -> Token:
        """Makes a narrower child, offline. A bound token delegates through a `Holder`."""
    def inspect(self) -> Inspection:
        """Every hop, and what they come to together."""
    def effective(self) -> Caveats:
        """What all the hops come to together."""
    @property
    def id(self) -> str: ...
    @property
    def key_id(self) -> str: ...
    @property
    def subject(self) -> str: ...
    @property
    def agent(self) -> str: ...
    @property
    def depth(self) -> int: ...
    @property
    def bound(self) -> bool: ...
    @property
    def expires(self) -> datetime: ...

@final
class Verified:
    """A token whose tag has matched. That allows nothing yet."""

    @property
    def token(self) -> Token: ...
    def offers(self, scope: str, **facts: Unpack[Facts]) -> bool:
        """Whether some such call could clear, to choose which tools to list. It is no decision."""

@final
class AgentKey:
    """Makes a bound token usable by the agent that it names, and derives its workers' keys."""

    def __new__(cls, text: str) -> Self: ...
    def expose(self) -> str:
        """The text, which is a secret."""
    def derive(self, name: str) -> AgentKey:
        """The key of an agent named below this one: `lead/reader`, for the key of `lead`."""
    @property
    def name(self) -> str: ...
    @property
    def key_id(self) -> str: ...

@final
class ApproverKey:
    """Signs one person's approvals."""

    def __new__(cls, text: str) -> Self: ...
    def expose(self) -> str:
        """The text, which is a secret."""
    def approve(self, request: Pending) -> str:
        """An approval of exactly this request, good for one call."""
    @property
    def name(self) -> str: ...
    @property
    def key_id(self) -> str: ...

@final
class Holder:
    """Holds a token, bearer or bound, and delegates, proves and reports with it."""

    def __new__(cls, token: _AnyToken, *keys: AgentKey) -> Self: ...
    def __deepcopy__(self, _memo: object) -> Self: ...
    @property
    def token(self) -> Token: ...
    def agent_key(self, name: str) -> AgentKey:
        """The key of a worker, to hand to another process."""
    def delegate(self, *, agent: str, **terms: Unpack[Terms]) -> Token:
        """Makes a narrower child token, offline."""
    def spawn(self, *, agent: str, **terms: Unpack[Terms]) -> Holder:
        """Makes a narrower child and its holder. Name a bound one below its lead: `lead/reader`."""
    def prove(self, scope: str, *, audience: str = ..., **facts: Unpack[Facts]) -> str:
        """The proof for one call at the verifier named `audience`."""
    def prove_revocation(self, hop: str, *, audience: str = ...) -> str:
        """The proof that `Verifier.revoke` asks of a bound token."""
    def report(self, payload: object, *, task: str, receipts: Many[str] | None = None) -> str:
        """Signs the result of `task` for a lead above."""
    def verify_report(
        self, report: str, *, hop: str, task: str, shape: _Shape | None = None
    ) -> Report:
        """Checks offline that `hop` signed the report for `task`, or raises `ReportError`.

        `shape`, such as a Pydantic model's `model_validate`, turns the payload into what the lead
        may use, or raises.
        """

@final
class Decision:
    """A verifier's answer. It is true only if the action may run."""

    def __bool__(self) -> bool: ...
    def to_dict(self) -> dict[str, Any]:
        """What `subgrant check --json` prints."""
    @property
    def allowed(self) -> bool: ...
    @property
    def status(self) -> Literal["allow", "deny", "needs_approval"]: ...
    @property
    def reason(self) -> str | None: ...
    @property
    def depth(self) -> int | None: ...
    @property
    def hop(self) -> str | None: ...
    @property
    def agent(self) -> str | None: ...
    @property
    def subject(self) -> str | None:
        """The person on whose behalf an allowed action runs."""
    @property
    def pending(self) -> str | None: ...
    @property
    def message(self) -> str: ...

@final
class Verifier:
    """Decides whether a token allows an action. Threads and tasks may share one."""

    def __new__(cls, keyring: Keyring, store: Store, **options: Unpack[Options]) -> Self: ...
    @staticmethod
    def stateless(keyring: Keyring, **options: Unpack[Options]) -> Verifier:
        """One with no store. It sees no revocation, and denies counters, proofs and approvals."""
    @property
    def audience(self) -> str: ...
    @property
    def aio(self) -> AsyncVerifier: ...
    @property
    def _may_block(self) -> bool: ...
    def authorize(self, token: _AnyToken, scope: str, **facts: Unpack[Facts]) -> Decision:
        """Decides one action, and charges it if it is allowed. Paths are compared as text."""
    def require(self, token: _AnyToken, scope: str, **facts: Unpack[Facts]) -> Decision:
        """Like `authorize`, but raises `DeniedError` unless the action is allowed."""
    def _require_call(
        self,
        token: _AnyToken | None,
        scope: str,
        given: dict[str, Any],
        path_arguments: list[str] | None,
        **facts: Unpack[Facts],
    ) -> None: ...
    def _confines_arguments(self, token: _AnyToken | None, scope: str) -> bool: ...
    def verify(self, token: _AnyToken) -> Verified:
        """Checks only the tag, or raises `DeniedError`."""
    def subagent(
        self, lead: _AnyToken, *, agent: str, scopes: Many[str], **terms: Unpack[Limits]
    ) -> Holder:
        """Starts a sub-agent with these tools, and the steps and budget that its lead has left."""
    def usage(self, token: _AnyToken) -> list[HopUsage]:
        """The counters of each hop, from the root down."""
    def charge(self, token: _AnyToken, cost: Money) -> None:
        """Records a cost after the fact. Past a budget it raises `DeniedError` but stands."""
    def revoke(self, token: _AnyToken, hop: str, *, proof: str | None = None) -> None:
        """Revokes the token's own hop or one below it."""
    def receipt(
        self,
        token: _AnyToken,
        scope: str,
        *,
        result: object,
        failed: bool = False,
        **facts: Unpack[Facts],
    ) -> str:
        """Attests what a tool returned to an allowed call, for every lead above the caller."""
    def verify_report(
        self, lead: _AnyToken, report: str, *, hop: str, task: str, shape: _Shape | None = None
    ) -> Report:
        """`Holder.verify_report`, for a lead that cannot derive the reporter's key."""

@final
class Store:
    """What verifiers share: revocations, agents, counters, used nonces and pending approvals."""

    @staticmethod
    def memory() -> Store:
        """A store for this process alone."""
    @staticmethod
    def sqlite(path: StrPath) -> Store:
        """A store for one machine. The file is made if it is missing."""
    @staticmethod
    def open(url: str) -> Store:
        """The store at `memory:`, `sqlite:PATH` or `redis://…`, as in `SUBGRANT_STORE`."""
    @property
    def aio(self) -> AsyncStore: ...
    @property
    def _may_block(self) -> bool: ...
    def revoke(self, hop: str) -> None:
        """Revokes a hop and all below it."""
    def revoke_subject(self, subject: str, *, before: Instant | None = None) -> None:
        """Revokes every chain that was minted for a person until now, or until `before`."""
    def register(
        self, agent: str, *, tier: int | None = None, scopes: Many[str] | None = None
    ) -> None:
        """Registers an agent, or replaces its limits."""
    def suspend(self, agent: str) -> None:
        """Denies every call of an agent and of the names below it."""
    def resume(self, agent: str) -> None:
        """Lifts a suspension."""
    def agents(self) -> list[Agent]:
        """Every agent that is registered or suspended."""
    def pending(self) -> list[Pending]:
        """The calls that wait for an answer, oldest first."""
    def approve(self, request: Pending, key: ApproverKey) -> bool:
        """Lets the retried call through once. False if the request no longer waits."""
    def reject(self, request: Pending) -> bool:
        """Denies the retried call. False if the request no longer waits."""

@final
class Pending:
    """One action that waits for its subject. An agent chose its text: escape it to show it."""

    @staticmethod
    def of(token: _AnyToken, scope: str, *, audience: str = ..., **facts: Unpack[Facts]) -> Pending:
        """The request for an action that has not been tried yet, to approve it offline."""
    @staticmethod
    def from_json(text: str) -> Pending: ...
    def to_json(self) -> str: ...
    @property
    def id(self) -> str: ...
    @property
    def requested(self) -> datetime: ...
    @property
    def subject(self) -> str: ...
    @property
    def key_id(self) -> str: ...
    @property
    def hop(self) -> str: ...
    @property
    def chain(self) -> list[Delegate]: ...
    @property
    def audience(self) -> str: ...
    @property
    def scope(self) -> str: ...
    @property
    def tool(self) -> str | None: ...
    @property
    def tier(self) -> int | None: ...
    @property
    def arguments(self) -> dict[str, Any]: ...
    @property
    def paths(self) -> list[str]: ...
    @property
    def cost(self) -> Decimal | None: ...

@final
class Report:
    """A report that the expected hop signed. Its payload is still only that agent's word."""

    def confirm(self, scope: str, **claim: Unpack[Claim]) -> Receipt:
        """The newest receipt for a call, if it bears the claim out; else raises `ReportError`."""
    @property
    def hop(self) -> str: ...
    @property
    def agent(self) -> str: ...
    @property
    def bound(self) -> bool: ...
    @property
    def task(self) -> str: ...
    @property
    def payload(self) -> Any: ...
    @property
    def receipts(self) -> list[Receipt]: ...

@final
class Home:
    """The folder with the keyring, store and audit log that the command line uses."""

    def __new__(cls, path: StrPath | None = None) -> Self:
        """This folder, or else what `SUBGRANT_HOME` and `SUBGRANT_STORE` name."""
    @property
    def path(self) -> Path: ...
    def keyring(self) -> Keyring:
        """Its keyring, made on first use."""
    def store(self) -> Store:
        """Opens its store."""
    def verifier(self, **options: Unpack[Options]) -> Verifier:
        """A verifier on its keyring and store that writes its audit log."""
