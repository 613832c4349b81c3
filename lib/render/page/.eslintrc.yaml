root: true
extends: eslint:recommended
env: {browser: true, es6: true}
parserOptions: {ecmaVersion: 2018}
rules:
  curly: [error, multi-line]
  eqeqeq: error
  indent: [error, 2]
  max-len: [error, 100]
  no-eval: error
  no-shadow: error
  no-var: error
  prefer-const: error
  quotes: [error, double]
  semi: error
  # Reports hold strings from other people's processes, which must never be parsed as markup.
  no-restricted-properties:
    - error
    - property: innerHTML
    - property: outerHTML
    - property: insertAdjacentHTML
    - {object: document, property: write}
