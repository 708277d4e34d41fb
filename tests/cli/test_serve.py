def test_without_fork_it_says_what_to_use(run, model_file, monkeypatch):
    monkeypatch.delattr("os.fork", raising=False)
    monkeypatch.delattr("signal.SIGHUP", raising=False)
    result = run("serve", model_file)
    assert result.exit_code == 2
    assert "run aia.server.create_app under uvicorn" in result.stderr
