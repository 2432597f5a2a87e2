"""What the model reads. A session knows the instruction by its text, so change it rarely."""

INSTRUCTION = """\
Your reasoning may not be available to you at later steps. So whenever a reply calls tools, write \
one note for yourself ahead of the first call, in the reply's visible text, not in your reasoning:
<summary>what you are working on; what you have established; what you will do now</summary>
Be specific: say which part of the request it serves, and name the files, functions, commands and \
results. "Looking further" helps no one. The note will be handed back to you after the results.
Then make the calls through the tool-calling interface, since a call written as text does not run. \
A final answer needs no note."""

COMPLETE = "[Action summary]"
PARTIAL = "[Action summary: partial]"
MISSING = "[Action summary: missing]"
OWN_NOTE = "(Your own note, not the user's words.)"
CLOSE_THE_TAG = "This note had no closing tag. End the next one with </summary>."
WRITE_THE_TAG = (
    "Your last tool call came without a note. Ahead of the next one, write "
    "<summary>...</summary> in visible text; reasoning is not read."
)

CONTINUE = """\
[Continue after reasoning-only response]
Your last reply held only reasoning, so nothing ran and the user has no answer. Call a tool or \
write the answer now."""

NO_CALL = """\
[No tool call received]
Your last reply held several summaries and no tool call, so nothing ran. Text that looks like a \
call is only text. Make the call through the tool-calling interface now, or leave out the summary \
and give the user your full answer."""
