# A made-up session in which a model slips in the ways that the plugins mend. It is a transcript
# with two additions: `settings`, and `bulk`, which puts numbered lines before a message's content.
model: made-up
settings:
  reasoning-summary:
    models: [{provider: transcript, model: made-up}]
    warmup: false
tools:
  - {name: read, parameters: {type: object, properties: {path: {type: string}}}}
  - {name: run, parameters: {type: object, properties: {command: {type: string}}}}
messages:
  - role: system
    content: "You are a coding agent. Work in the current project."
  - role: user
    content: "The nightly invoice export fails. Find out why."
  - role: assistant
    content: |-
      I will start with the log.

      <｜DSML｜tool_calls>
      <｜DSML｜invoke name="read">
      <｜DSML｜parameter name="path" string="true">logs/export.log</｜DSML｜parameter>
      </｜DSML｜invoke>
      </｜DSML｜tool_calls>
  - role: user
    content: "Nothing ran. Please try again."
  - role: assistant
    content: "<summary>The export fails; reading its log, data and test output.</summary>"
    tool_calls:
      - {id: c1, function: {name: read, arguments: {path: logs/export.log}}}
      - {id: c2, function: {name: read, arguments: {path: data/invoices.csv}}}
      - {id: c3, function: {name: run, arguments: {command: pytest -v}}}
  - role: tool
    tool_call_id: c1
    bulk: {times: 900, line: "INFO exporter wrote invoice {n:05} to the outgoing queue"}
    content: "ERROR RoundingError in billing/totals.py: batch 7f3a9c21 is off by 0.01"
  - role: tool
    tool_call_id: c2
    bulk: {times: 900, line: "{n:05},EUR,120.00,0.19,paid,standard terms,net 30"}
    content: "00901,JPY,1999.5,0.10,open"
  - role: tool
    tool_call_id: c3
    bulk: {times: 700, line: "tests/test_export.py::test_row[{n}] PASSED"}
    content: "FAILED tests/test_totals.py::test_yen_has_no_cents"
  - role: assistant
    content: >-
      <summary>Batch 7f3a9c21 fails on a JPY invoice; reading the rounding code.</summary>
    tool_calls:
      - {id: c4, function: {name: read, arguments: {path: billing/totals.py}}}
      - {id: c5, function: {name: read, arguments: {path: billing/currency.py}}}
      - {id: c6, function: {name: read, arguments: {path: billing/export.py}}}
      - {id: c7, function: {name: read, arguments: {path: tests/test_totals.py}}}
  - {role: tool, tool_call_id: c4, content: "def round_total(x): return round(x, 2)"}
  - {role: tool, tool_call_id: c5, content: "MINOR_UNITS = {'EUR': 2, 'JPY': 0}"}
  - {role: tool, tool_call_id: c6, content: "total = round_total(invoice.gross)"}
  - {role: tool, tool_call_id: c7, content: "assert round_total(1999.5, 'JPY') == 2000"}
  - role: assistant
    content: >-
      <think>round_total ignores MINOR_UNITS, so yen get cents.</think>`round_total` always keeps
      two decimals, but yen have none.
  - role: user
    content: "Fix it, and do not change the CSV format."
  - role: assistant
    content: >-
      <summary>Making round_total use MINOR_UNITS, then checking its callers.</summary>
    tool_calls:
      - {id: c8, function: {name: run, arguments: {command: git apply fixes/minor-units.patch}}}
      - {id: c9, function: {name: run, arguments: {command: grep -rl round_total}}}
      - {id: c10, function: {name: read, arguments: {path: billing/refunds.py}}}
  - {role: tool, tool_call_id: c8, content: "Applied to billing/totals.py"}
  - {role: tool, tool_call_id: c9, content: "billing/export.py billing/refunds.py"}
  - {role: tool, tool_call_id: c10, content: "refund = round_total(invoice.gross)"}
  - role: assistant
    reasoning_content: >-
      The patch changes the signature of round_total, and billing/refunds.py still calls it with
      one argument, so refunds would now raise a TypeError. Both callers must pass
      invoice.currency. The CSV writer formats whatever it is given, which means that the format
      stays as it is. After that I should run the tests again, and then export batch 7f3a9c21 once
      more to see that the totals agree with the ledger before I say that it is fixed.
  - role: user
    content: "Go on."
  - role: assistant
    content: "<summary>Both callers must pass the currency; patching them.</summary>"
    tool_calls:
      - {id: c11, function: {name: run, arguments: {command: git apply fixes/callers.patch}}}
  - {role: tool, tool_call_id: c11, content: "Applied to 2 files"}
  - role: assistant
    content: "<summary>Callers patched; running the tests.</summary>"
    tool_calls:
      - {id: c12, function: {name: run, arguments: {command: pytest -q}}}
  - {role: tool, tool_call_id: c12, content: "701 passed"}
  - role: assistant
    content: "<summary>Tests pass; checking the types.</summary>"
    tool_calls:
      - {id: c13, function: {name: run, arguments: {command: mypy billing}}}
  - {role: tool, tool_call_id: c13, content: "No issues found"}
  - role: assistant
    content: "<summary>Types are clean; exporting the failed batch.</summary>"
    tool_calls:
      - {id: c14, function: {name: run, arguments: {command: bin/export --batch 7f3a9c21}}}
  - {role: tool, tool_call_id: c14, content: "Wrote out/7f3a9c21.csv"}
  - role: assistant
    content: "<summary>Exported; comparing it with the ledger.</summary>"
    tool_calls:
      - {id: c15, function: {name: run, arguments: {command: bin/reconcile out/7f3a9c21.csv}}}
  - {role: tool, tool_call_id: c15, content: "Totals agree"}
  - role: assistant
    content: "<summary>Totals agree; checking that the CSV header is unchanged.</summary>"
    tool_calls:
      - {id: c16, function: {name: run, arguments: {command: bin/check-header out/7f3a9c21.csv}}}
  - {role: tool, tool_call_id: c16, content: "Same header"}
  - role: assistant
    content: "<summary>The format is unchanged; linting.</summary>"
    tool_calls:
      - {id: c17, function: {name: run, arguments: {command: ruff check billing}}}
  - {role: tool, tool_call_id: c17, content: "All checks passed"}
  - role: assistant
    content: "<summary>Lint is clean; reviewing the diff.</summary>"
    tool_calls:
      - {id: c18, function: {name: run, arguments: {command: git diff --stat}}}
  - {role: tool, tool_call_id: c18, content: "3 files changed"}
  - role: assistant
    content: "<summary>The diff is small; committing.</summary>"
    tool_calls:
      - {id: c19, function: {name: run, arguments: {command: git commit -am Round-by-currency}}}
  - {role: tool, tool_call_id: c19, content: "[main 4be81d0] 3 files changed"}
  - role: assistant
    content: "Fixed: totals now follow each currency, and the failed batch exports."
  - role: user
    content: "Run the test that showed the bug once more."
  - role: assistant
    content: "<summary>Running the test that failed at first.</summary>"
    tool_calls:
      - id: c20
        function: {name: run, arguments: {command: pytest tests/test_totals.py -k test_yen_has_no_cents}}
  - {role: tool, tool_call_id: c20, content: "1 passed"}
  - role: assistant
    content: "It passes."
  - role: user
    content: "Upload the batch."
  - role: assistant
    content: "<summary>Looking for the exported file.</summary>"
    tool_calls:
      - {id: c21, function: {name: run, arguments: '{"command": "ls out",}'}}
  - {role: tool, tool_call_id: c21, content: "7f3a9c21.csv"}
  - role: assistant
    content: "<summary>The file is there; uploading it.</summary>"
    tool_calls:
      - {id: c22, function: {name: run, arguments: {command: bin/upload out/7f3a9c21.csv}}}
  - {role: tool, tool_call_id: c22, content: "Error: the token has expired (0.4 s)"}
  - role: assistant
    content: "<summary>The upload failed; trying again.</summary>"
    tool_calls:
      - {id: c23, function: {name: run, arguments: {command: bin/upload out/7f3a9c21.csv}}}
  - {role: tool, tool_call_id: c23, content: "Error: the token has expired (0.3 s)"}
  - role: assistant
    content: "<summary>It failed again; one more try.</summary>"
    tool_calls:
      - {id: c24, function: {name: run, arguments: {command: bin/upload out/7f3a9c21.csv}}}
  - {role: tool, tool_call_id: c24, content: "Error: the token has expired (0.5 s)"}
  - role: assistant
    content: "<summary>Trying the upload again.</summary>"
    tool_calls:
      - {id: c25, function: {name: run, arguments: {command: bin/upload out/7f3a9c21.csv}}}
  - {role: tool, tool_call_id: c25, content: "Error: the token has expired (0.3 s)"}
  - role: assistant
    content: "The upload needs a new token: the present one has expired."
compactions:
  - at: 40
    kept_from: 39
    summary: |-
      ## Primary Request and Intent
      - Fix the nightly invoice export without changing the CSV format.
      ## Key Technical Concepts
      - Currencies have different numbers of decimals.
      ## Files and Code
      - billing/totals.py rounds by currency now.
      ## Errors and Fixes
      - Yen were rounded to cents; the rounding and its two callers are patched.
      ## Pending Jobs
      - None.
      ## Current Work
      - The fix is committed, and the failed batch was exported again.
      ## Next Step
      - Wait for the user.
      ## Critical Context
      - The CSV header must stay as it is.
