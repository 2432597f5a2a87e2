"""What the model is told.

A notice arrives in the user's role. So each says that the user did not write it, and none has a
word such as "continue", which a model that waits for an answer may take for a yes.
"""

MARKER = "[Automatic notice, not from the user]"

LOOP = (
    MARKER + " You have made {what} {rounds} times in a row, with the same results each time: "
    "{calls}. Another round will show nothing new. Try a different approach, or tell the user what "
    "is in the way. If you are waiting for something, put a pause before each check."
)
ONE_CALL = "the same call"
SEVERAL_CALLS = "the same {count} calls"
LAST_WARNING = " If the repeats do not end, this turn will be stopped."

NUDGE = (
    f"{MARKER} Your last reply announced a step and held no tool call, so nothing ran. The user "
    "has not answered, and what you may do is unchanged. If that step is part of what the user "
    "already asked for, make the call. If it needs the user's decision, or nothing is left to do, "
    "say so."
)

EMPTY = (
    f"{MARKER} Your last reply held no answer and no tool call. The user has not written anything "
    "new, and what you may do is unchanged. Write your answer, or make the call that the task "
    "needs."
)
