# A made-up session in which a model slips in the ways that the plugins mend. It is a transcript
# with two additions: `settings`, and `bulk`, which puts numbered lines before a message's content.
provider: example
model: made-up
settings:
  reasoning-summary:
    models: [{provider: example, model: made-up}]
    warmup: false
tools:
  - {name: read, parameters: {type: object, properties: {path: {type: string}}}}
  - {name: run, parameters: {type: object, properties: {command: {type: string}}}}
messages: []
