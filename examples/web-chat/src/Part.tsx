import { type ChatAddToolApproveResponseFunction, isToolUIPart, type UIMessage } from "ai";

const STATES: Record<string, string> = {
  "approval-requested": "May I read this page?",
  "output-available": "Read",
  "output-denied": "Not allowed to read",
  "output-error": "Could not read",
};

type Props = { part: UIMessage["parts"][number]; decide: ChatAddToolApproveResponseFunction };

export function Part({ part, decide }: Props) {
  if (part.type === "text") return <p>{part.text}</p>;
  if (part.type === "reasoning") {
    return (
      <details>
        <summary>Reasoning</summary>
        {part.text}
      </details>
    );
  }
  if (part.type === "file") {
    const name = part.filename ?? "Attachment";
    return part.mediaType.startsWith("image/") ? <img src={part.url} alt={name} /> : <a href={part.url} download>{name}</a>;
  }
  if (!isToolUIPart(part)) return null;
  return (
    <section className="tool">
      <span>
        {STATES[part.state] ?? "Reading"} <code>{(part.input as { url?: string })?.url}</code>
      </span>
      {part.state === "approval-requested" && (
        <>
          <button onClick={() => decide({ id: part.approval.id, approved: false })}>Deny</button>
          <button className="primary" onClick={() => decide({ id: part.approval.id, approved: true })}>
            Allow
          </button>
        </>
      )}
    </section>
  );
}
