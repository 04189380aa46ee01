from cosmoloom.runtime.files import read_json
from cosmoloom.stages.discarding import discard_particles
from cosmoloom.stages.jobs.contents import contents
from cosmoloom.stages.jobs.receipts import write_receipt


def test_only_what_is_as_a_job_wrote_it_goes(tmp_path):
    made = {
        "whole.hdf5": ["whole.hdf5", "whole.parts/part.0.hdf5"],
        "edited.hdf5": ["edited.hdf5", "edited.parts/part.0.hdf5"],
    }
    for name in "whole.parts/notes.txt", "foreign.hdf5", *sum(made.values(), []):  # noqa: RUF017
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    outputs = {
        key: {name: contents(tmp_path / name) for name in each} for key, each in made.items()
    }
    write_receipt(log := tmp_path / "job.log", outputs=outputs)
    (tmp_path / "edited.parts/part.0.hdf5").write_text("mine")

    snapshots = {tmp_path / name: log for name in (*made, "foreign.hdf5", "never_made.hdf5")}
    discard_particles(snapshots=snapshots, results=tmp_path, record=tmp_path / "record.json")
    left = {str(file.relative_to(tmp_path)) for file in tmp_path.glob("**/*.[ht]*")}
    assert left == {"whole.parts/notes.txt", "foreign.hdf5", *made["edited.hdf5"]}
    assert read_json(tmp_path / "record.json")["removed"] == made["whole.hdf5"]
