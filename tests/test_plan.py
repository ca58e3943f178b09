import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import hedgerow
from hedgerow import HedgerowError

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")

NAMES = ["state", "action", "next_state", "probability", "reward"]
MACHINE = [
    ("new", "run", "new", 0.7, 10),
    ("new", "run", "worn", 0.3, 10),
    ("worn", "run", "worn", 0.5, 6),
    ("worn", "run", "scrap", 0.5, 0),
    ("worn", "mend", "new", 1.0, -5),
]


def table(rows):
    return pl.DataFrame(rows, NAMES, orient="row", strict=False)


def random_process(seed, may_end):
    """As a table, and as arrays by choice. The last state is terminal."""
    rng = np.random.default_rng(seed)
    n_states, rows, choices = rng.integers(1, 15), [], []
    for state in range(n_states):
        for action in range(rng.integers(1, 4)):
            targets = rng.integers(n_states + may_end, size=rng.integers(1, 4))
            shares = rng.dirichlet(np.ones(len(targets)))
            rewards = rng.uniform(-3, 1, len(targets)) * (rng.random() < 0.7)
            rows += [(state, action, *own) for own in zip(targets, shares, rewards, strict=True)]
            choices.append(
                (state, action, np.bincount(targets, shares, n_states + 1), shares @ rewards)
            )
    return table([(*map(int, own[:3]), *map(float, own[3:])) for own in rows]), choices


def by_linear_programming(choices, discount):
    """The least values that no choice improves on."""
    size = len(choices[0][2])
    lines = [discount * moves - np.eye(size)[state] for state, _, moves, _ in choices]
    bounds = [(None, None)] * (size - 1) + [(0, 0)]
    return linprog(np.ones(size), lines, [-own[3] for own in choices], bounds=bounds)


@pytest.mark.parametrize("method", ["policy", "value"])
@given(
    seed=st.integers(0, 10**6), discount=st.sampled_from([0, 0.5, 0.9, 0.99]), ends=st.booleans()
)
def test_values_agree_with_linear_programming(method, seed, discount, ends):
    frame, choices = random_process(seed, ends)
    found = hedgerow.plan(frame, discount=discount, method=method)
    expected = by_linear_programming(choices, discount).x
    assert found.values == pytest.approx({own: expected[own] for own in found.values}, abs=1e-6)
    for state, action, moves, reward in choices:
        if found.policy[state] == action:
            assert reward + discount * moves @ expected == pytest.approx(expected[state], abs=1e-6)


@given(seed=st.integers(0, 10**6))
def test_without_a_discount_values_are_those_of_a_very_small_one_or_are_refused(seed):
    frame, _ = random_process(seed, True)
    nearly, more_nearly = (hedgerow.plan(frame, discount=1 - own).values for own in (1e-7, 1e-8))
    if nearly == pytest.approx(more_nearly, abs=1, rel=0.2):
        assert hedgerow.plan(frame, discount=1).values == pytest.approx(more_nearly, 1e-2, 1e-3)
    else:
        with pytest.raises(HedgerowError, match=r'value of state "\d+" has no bound'):
            hedgerow.plan(frame, discount=1)


@given(seed=st.integers(0, 10**6))
def test_a_horizon_agrees_with_plain_recursion(seed):
    frame, choices = random_process(seed, True)
    found, values = hedgerow.plan(frame, horizon=4, all_steps=True), np.zeros(len(choices[0][2]))
    for step in (4, 3, 2, 1):
        merits = [(state, reward + moves @ values) for state, _, moves, reward in choices]
        values = [
            max((own for at, own in merits if at == state), default=0)
            for state in range(len(values))
        ]
        own = found.table.filter(step=step)
        assert own["value"].to_list() == pytest.approx([values[at] for at in own["state"]])
    assert hedgerow.plan(frame, horizon=4).table.equals(own.drop("step"))


def test_an_unbounded_value_names_a_state_on_its_loop():
    rows = [("start", "go", "a", 1, 0), ("a", "quit", "end", 1, 1), ("a", "spin", "a", 1, 0.001)]
    with pytest.raises(HedgerowError, match=r'state "a" has no bound: it lies on a loop'):
        hedgerow.plan(table(rows), discount=1)
    with pytest.raises(HedgerowError, match=r'state "pit" has no bound, or never settles'):
        hedgerow.plan(
            table([("start", "go", "pit", 1, 0), ("pit", "wait", "pit", 1, -1)]), discount=1
        )


def test_a_long_fair_walk_without_a_discount():
    states = np.arange(1, 5000).repeat(2)
    targets = states + np.resize([-1, 1], len(states))
    frame = pl.DataFrame(
        {"state": states, "next_state": targets, "reward": 1.0 * (targets == 5000)}
    )
    found = hedgerow.plan(frame.with_columns(action=pl.lit("bet"), probability=0.5), discount=1)
    assert found.values[1000] == pytest.approx(0.2)
    assert (found.terminal_states, found.policy[0]) == (2, None)


def test_a_log_gives_the_process_that_it_counts():
    steps = [own[:3] + own[4:] for own in MACHINE for _ in range(round(10 * own[3]))]
    log = pl.DataFrame(steps, ["State", "Action", "Next State", "Reward"], orient="row")
    found = hedgerow.plan(log, discount=0.9)
    assert found.values == pytest.approx(hedgerow.plan(table(MACHINE), discount=0.9).values)
    assert found.observed_steps == 30


def test_terminal_states_may_be_named_blank_or_absorbing():
    expected = hedgerow.plan(table(MACHINE)).values["new"]
    for rows, options in (
        ([*MACHINE, ("scrap", "sell", "new", 1.0, 99)], {"terminal": "scrap"}),
        ([*MACHINE, ("scrap", "stay", "scrap", 1.0, 0)], {}),
        ([*MACHINE, ("scrap", None, None, None, None)], {}),
        ([own if own[2] != "scrap" else (*own[:2], None, *own[3:]) for own in MACHINE], {}),
    ):
        assert hedgerow.plan(table(rows), **options).values["new"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (("worn", "mend", "new", 0.9, -5), 'action "mend" in state "worn" add up to 0.9,'),
        (("worn", "mend", "new", -1.0, -5), "Row 5 of the table has a negative probability"),
        (("worn", "mend", "new", 1.0, None), 'Row 5 of the table has no finite number in "reward"'),
        ((None, "mend", "new", 1.0, 0), "Row 5 of the table has no state"),
    ],
)
def test_a_bad_process_is_named(last, message):
    with pytest.raises(HedgerowError, match=message):
        hedgerow.plan(table([*MACHINE[:-1], last]))


def test_the_command_on_a_file_as_people_type_it(run):
    Path("machine.csv").write_text(
        "Our machine\n\nState;Action;Next state;Probability;Reward\n"
        "new;run;new;70%;10 €\nNew;run;worn;0,3;10 €\nworn;run;worn;1/2;6 €\n"
        "worn ;run;scrap;0,5;0\nworn;mend;new;1;-5 €\n",
        "utf-8",
    )
    words = ("--discount", 0.9, "--json", "--out", "plan.csv", "--report", "plan.html")
    found = json.loads(run("plan", "machine.csv", *words).stdout)
    # The value of "new" solves v = 10 + 0.9 (0.7 v + 0.3 (0.9 v - 5)).
    assert found["policy"][0] == {
        "state": "new",
        "action": "run",
        "value": pytest.approx(8.65 / 0.127),
    }
    assert pl.read_csv("plan.csv")["action"].to_list() == ["run", "mend", None]
    assert "mend" in Path("plan.html").read_text()
    assert "(terminal)" in run("plan", "machine.csv").stdout


def test_a_column_that_could_change_the_answer_is_not_passed_over():
    with pytest.raises(HedgerowError, match='If "chance" is that, rename it'):
        hedgerow.plan(table(MACHINE).rename({"probability": "chance"}))
    with pytest.raises(HedgerowError, match="has a reward, and no action"):
        hedgerow.plan(table([*MACHINE, ("scrap", None, None, None, 50)]))
    log = pl.DataFrame({"state": 0, "action": 0, "next_state": 0, "reward": 1, "done": [True]})
    assert hedgerow.plan(log).values == {0: 1}
