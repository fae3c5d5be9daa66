from reference.experiments import catalog


def test_every_figure_provides_what_the_protocol_states():
    for module in catalog.load(["all"]).values():
        assert callable(module.jobs) and callable(module.report)
        assert isinstance(module, catalog.TunedFigureModule) == hasattr(module, "searches")
