"""Capability tokens for AI agents that hand work to other agents."""

from ._aio import AsyncStore, AsyncVerifier
from ._errors import (
    DeniedError,
    InvalidError,
    NeedsApprovalError,
    ReportError,
    SetupError,
    StoreError,
    SubgrantError,
    WiderError,
)
from ._guard import guard, use
from ._native import (
    AgentKey,
    ApproverKey,
    Decision,
    Holder,
    Home,
    Keyring,
    Pending,
    Report,
    Store,
    Token,
    Verified,
    Verifier,
)
from ._records import Agent, Caveats, Delegate, Hop, HopUsage, Inspection, KeyInfo, Receipt
from ._types import Facts, Terms

__all__ = [
    "Agent",
    "AgentKey",
    "ApproverKey",
    "AsyncStore",
    "AsyncVerifier",
    "Caveats",
    "Decision",
    "Delegate",
    "DeniedError",
    "Facts",
    "Holder",
    "Home",
    "Hop",
    "HopUsage",
    "Inspection",
    "InvalidError",
    "KeyInfo",
    "Keyring",
    "NeedsApprovalError",
    "Pending",
    "Receipt",
    "Report",
    "ReportError",
    "SetupError",
    "Store",
    "StoreError",
    "SubgrantError",
    "Terms",
    "Token",
    "Verified",
    "Verifier",
    "WiderError",
    "guard",
    "use",
]
