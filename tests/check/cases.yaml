# What the mock does only when a tool that is not read-only is called.
version: 1
cases:
  - {name: answered, call: ask, answers: {elicitation/create: {action: accept, content: {name: Ada}}}}
  - {name: unanswerable, call: ask, expect: {error: true}}
  - {name: counted, call: count}
