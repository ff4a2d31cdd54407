"""Runs an attached agent in a test that records or replays."""


def attached(project, mode, agent, act, **options):
    """The result of a test in which `act(gateway)` is the agent."""
    results = []

    def test_it(aitest_run):
        with aitest_run.attach(agent, **options) as gateway:
            act(gateway)
        results.append(gateway.result)

    project.run(mode, test_it)
    return results[0]
