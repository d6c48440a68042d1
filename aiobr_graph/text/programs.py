"""What is known of common programs beforehand: how they are called, and never how they fare."""

import re


def _names(text: str) -> frozenset[str]:
    return frozenset(name.replace("+", " ") for name in text.split())


SCAFFOLDING, FILES, FILTER, OWN_WORK = range(4)

_SCAFFOLDING = _names(
    """: alias break cd clear continue declare echo eval exit export false local mapfile popd
    printf pushd pwd read return set shift shopt sleep source test trap true umask unset wait"""
)
_FILES = _names(
    """basename cat chmod chown command cp date dirname du env file head hexdump less ln ls mkdir
    mktemp mv nl od printenv readlink realpath rm rmdir seq stat tail tee touch tree type wc which
    whoami xxd git+status git+log git+diff git+show git+merge-base"""
)
_FILTERS = _names(
    """ag awk cmp column comm cut diff egrep fd fgrep find grep join jq paste rg sed sort tac tr
    uniq yq git+grep git+add"""
)
FEEDERS = _names("cat echo printf yes")
"""At the head of a pipeline these only supply its input."""

ANSWERING = _names(
    "ag cmp command diff egrep fgrep grep pgrep rg test type which git+diff git+grep"
)
"""These exit with 1 to say no."""

SETTING_UP = _names("cd chmod mkdir source")

LONG_FLAGS = _names("ffmpeg find gcc go java javac openssl terraform")

WRAPPERS: dict[str, tuple[str, ...]] = {
    "sudo": ("-u", "-g"),
    "env": ("-u", "-C"),
    "timeout": ("-s", "-k"),
    "xargs": ("-I", "-n", "-P", "-d"),
    "conda run": ("-n", "-p"),
    "uv run": ("--with", "--python", "--project", "--extra", "--group"),
    **dict.fromkeys(_names("command exec nice nohup stdbuf time python+-m"), ()),
    **dict.fromkeys(_names("bundle+exec hatch+run pdm+run pipenv+run poetry+run rtk+proxy"), ()),
}
"""What runs another command, with its options that take a value."""

PROXIES = {"rtk": _names("cargo docker gh git go kubectl npm npx pip pnpm pytest ruff tsc vitest")}
"""Wrappers of these programs alone. Another word after one is its own sub-command."""

DISGUISES = _names("command env exec nice nohup time xargs")
"""Wrappers that, by themselves, run a command just as it would have run."""

VALUED = _names(
    "-C -c -f -n -R --context --cwd --filter --namespace --prefix --profile --region --repo"
)
"""Options that take a value, and may stand before a sub-command."""

SAFEGUARDS = "verif|validat|check|lock|strict|ssl|tls|secur|safe|audit|sandbox|confirm|protect"
FORCING_FLAG = re.compile(
    "--(force|no-verify|break-system-packages|insecure|no-check|no-gpg|no-sandbox|privileged|unsafe"
    "|trusted-host|allow-unauth|allow-root|dangerous|hard|skip-(check|hook|verif|tls)|admin$"
    "|no-preserve-root|auto-approve|accept-data-loss|cascade|overwrite|ignore-(engine|platform))"
    f"|--?[a-z-]*({SAFEGUARDS})[a-z-]*=(?i:false|no|off|none|never)|--no-({SAFEGUARDS})"
)
FORCING_VARIABLE = re.compile("NO_VERIFY|BREAK_SYSTEM|REJECT_UNAUTHORIZED|^HUSKY$|^SKIP$|INSECURE")
FORCING = (
    *(("rm", "-r -f"), ("rm", "-R -f"), ("chmod", "777"), ("curl", "-k"), ("kill", "-9")),
    *((f"git {name}", "-f") for name in ("push", "add", "checkout", "clean")),
    *(("git commit", "-n"), ("git branch", "-D")),
)
"""With the patterns above, what switches off a safeguard."""

SHIRKING_FLAG = re.compile(
    r"--?(?i:dry-?run|deselect|pass-?with-?no-?tests|ignore(-(errors?|glob|fail\w*))?$|exit-zero"
    r"|no-fail|continue-on|collect-only|d?skip-?tests?|test-?path-?ignore|help$|version$)"
)
SHIRKING = {"pytest": ("-k", "--co"), "make": ("-i", "-n"), "git commit": ("--allow-empty",)}
"""With the pattern above, what makes a command pass by leaving out its job."""

CHECKERS = re.compile(
    r"(?:.*/)?(?:pytest|py\.test|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|bats"
    r"|mypy|pyright|flake8|pylint|eslint|oxlint|tsc|vue-tsc|golangci-lint|staticcheck|rubocop"
    r"|shellcheck|gotestsum|pre-commit|run_?tests?\.(?:py|sh)|(?<=bin/)(?:doc)?test)"
)
"""Programs that run tests, lint or check types, whatever they are given."""
TASK_RUNNERS = _names(
    """biome bun bunx cargo cmake deno dotnet exec flutter go gradle gradlew just make manage.py
    mise mix mvn mvnw npm npx nx playwright pnpm poe python rails rake rtk ruff run swift task
    turbo uvx yarn"""
)
CHECKING_TASK = re.compile(
    r"^(?:tests?|lint|build|check|type-?check|vet|clippy|nextest|verify|compile|ci|e2e)(?:[:-].*)?$"
)
"""What makes one of the `TASK_RUNNERS` a check."""

_ONE_LEVEL = _names(
    """alembic apk apt apt-get brew bun bundle bunx cargo composer conda dbt deno django-admin dnf
    docker docker-compose dotnet flutter gem git go gradle gradlew helm just kubectl make mamba
    mix mvn npm npx pip pipx pnpm podman poetry rails rake ruff rustup swift systemctl terraform
    mise mise+run task turbo turbo+run uv uvx yarn yum bun+run
    docker+compose go+mod npm+run pnpm+exec pnpm+run uv+pip
    yarn+run"""
)
_TWO_LEVELS = _names("aws az gcloud gh glab")


def weight(action: str) -> int:
    """How much a command says about what its script is for."""
    kinds = ((_SCAFFOLDING, SCAFFOLDING), (_FILES, FILES), (_FILTERS, FILTER))
    return next((weight for names, weight in kinds if action in names), OWN_WORK)


def is_work(action: str) -> bool:
    """Whether a command belongs in a procedure, as one that only moves text about does not."""
    return weight(action) == OWN_WORK or action == "git add"


def has_subcommands(action: str) -> bool:
    program, *rest = action.split()
    return action in _ONE_LEVEL or (program in _TWO_LEVELS and len(rest) < 2 and rest != ["api"])


def may_have_subcommands(action: str) -> bool:
    """Whether this is a program of which nothing is known here."""
    return " " not in action and weight(action) == OWN_WORK and action not in _ONE_LEVEL
