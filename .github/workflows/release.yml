# A tag such as thinking-guard/v0.2.0 releases that package alone.
name: release

on:
  push:
    tags: ["*/v*"]

permissions:
  contents: read

jobs:
  tests:
    uses: ./.github/workflows/tests.yml

  build:
    needs: tests
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --constraint constraints.txt hatch
      - name: Build the package that the tag names
        run: |
          version="${GITHUB_REF_NAME##*/v}"
          cd "packages/${GITHUB_REF_NAME%/v*}"
          test "$(hatch version)" = "$version" || { echo "the package is not at $version"; exit 1; }
          grep -qxF "## $version" CHANGELOG.md || { echo "the changelog lacks $version"; exit 1; }
          hatch build "$GITHUB_WORKSPACE/dist"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  github:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}

  pypi:
    needs: build
    if: vars.PUBLISH_TO_PYPI == 'true'
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
      - uses: pypa/gh-action-pypi-publish@release/v1
