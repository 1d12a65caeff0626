"""Guarded LangChain tools. A denial goes back to the model as a tool message with an error."""

from langchain_core.messages import ToolCall
from langchain_core.tools import ToolException, tool
from subgrant import Keyring, Store, Verifier, guard, use

keyring = Keyring.generate()
verifier = Verifier(keyring, Store.memory())


@tool
@guard(verifier, raises=ToolException)
def send_mail(to: str, body: str) -> str:
    """Sends an e-mail."""
    return f"sent {len(body)} characters to {to}"


send_mail.handle_tool_error = True

if __name__ == "__main__":
    lead = keyring.mint(subject="alice", agent="lead", scopes=["send_mail"], ttl="30m", steps=20)
    worker = verifier.subagent(
        lead, agent="mailer", scopes=["send_mail"], args=["send_mail:to domain corp.test"]
    )

    # These stand in for a model's calls. The second comes from a prompt injection.
    with use(worker):
        for to in ("bob@corp.test", "eve@elsewhere.test"):
            arguments = {"to": to, "body": "The figures."}
            call = ToolCall(type="tool_call", id=to, name="send_mail", args=arguments)
            message = send_mail.invoke(call)
            print(f"{message.status}: {message.content}")
