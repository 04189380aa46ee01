"""The haloes, galaxies and statistics of every predicted box."""

import os
import zlib
from functools import cache

from cosmoloom.config.simulations import ROLES
from cosmoloom.snapshots.locating import parts_folder

CATALOGUES = settings.catalogues
STATISTICS, BINNING = CATALOGUES.statistics, CATALOGUES.statistics.binning
MEASURED = simulations.predict if settings.emulation and settings.emulation.method == "transport" else []
MOST_DRAWN = 12  # simulations; a figure takes as long as a small box, so others are drawn on request
BOX = RESULTS / "emulation/{simulation}{epoch}"


def of_boxes(patterns, name):
    epochs = simulations.epochs(name)
    return [Path(str(each).format(simulation=name, epoch=e)) for e in epochs for each in patterns]


def tables_of(tracer):
    return [BOX / f"statistics/{table}.csv" for table in STATISTICS.files(tracer).values()]


def measuring(tracer):
    return {"statistics": list(STATISTICS.files(tracer)), "binning": BINNING}


def measuring_ranks(wildcards):
    """Starting a rank takes as long as measuring four million particles."""
    return min(RANKS, math.ceil(simulations.n_particles(wildcards.simulation) / 2**22))


def per_rank(amount):
    """For `mpi_resources`: a rank's share of `amount` for each particle, if they share unevenly."""
    return per_particle(1.3 * amount / (site.mpi_ranks if site else 1))


def meshes_mb(wildcards):
    return min(per_particle(150e-6)(wildcards), 3000)


def generated_universe(wildcards):
    name = wildcards.simulation
    return {"universe": simulations.linear_theory(name)} if simulations[name].generate else {}


def own_initial_files(wildcards):
    name = wildcards.simulation
    return simulations.files(name, "initial") if simulations[name].initial else []


with ending_on_mistakes("Error in the config"):
    if CATALOGUES.model_dump(exclude_defaults=True) and not MEASURED:
        raise InputError(
            "catalogues: found no predicted particles to measure; name simulations in "
            "emulation.predict, with emulation.method: transport"
        )
    for generate in {id(g): g for name in MEASURED if (g := simulations[name].generate)}.values():
        BINNING.k_edges(generate.side, generate.particles)


rule measure_matter:
    """Measure the matter's statistics, and set its spectrum beside theory."""
    input:
        own_initial_files,
        unpack(generated_universe),
        predicted=BOX / "predicted.hdf5",
    output:
        tables=tables_of("matter"),
        long_waves=BOX / "long_waves.h5",
    log:
        LOGS / "measure_matter/{simulation}{epoch}.log",
    params:
        **job(
            "catalogues.measure_matter",
            measuring("matter"),
            initial=lambda wildcards: simulations[wildcards.simulation].source("initial"),
        ),
    threads: measuring_ranks
    resources:
        **mpi_resources(mem_mb=meshes_mb, cpu_seconds=per_particle(1e-6)),
    shell:
        RUN_MPI


BOX_RESULTS = [*rules.measure_matter.output]

if CATALOGUES.haloes:

    rule find_haloes:
        """Find friends-of-friends groups, and their masses within 200 times the mean density."""
        input:
            predicted=BOX / "predicted.hdf5",
        output:
            haloes=BOX / "haloes.hdf5",
        log:
            LOGS / "find_haloes/{simulation}{epoch}.log",
        params:
            **job("catalogues.find_haloes", search=CATALOGUES.haloes),
        threads: measuring_ranks
        resources:
            **mpi_resources(
                mem_mb=per_rank(75e-6 if CATALOGUES.haloes.member_ids else 60e-6),
                cpu_seconds=per_particle(0.5e-6),
            ),
        shell:
            RUN_MPI

    BOX_RESULTS += rules.find_haloes.output

if CATALOGUES.haloes and STATISTICS.haloes:

    rule measure_haloes:
        localrule: is_quick(0.5e-6)
        input:
            haloes=rules.find_haloes.output.haloes,
            long_waves=rules.measure_matter.output.long_waves,
        output:
            tables=tables_of("haloes"),
        log:
            LOGS / "measure_haloes/{simulation}{epoch}.log",
        params:
            **job("catalogues.measure_haloes", measuring("haloes"), min_mass=STATISTICS.min_halo_mass),
        resources:
            **serial_resources(mem_mb=lambda w: meshes_mb(w) + per_particle(1e-6)(w), seconds=60),
        shell:
            RUN

    BOX_RESULTS += rules.measure_haloes.output

if CATALOGUES.galaxies:

    def box_seeds(wildcards):
        name = wildcards.simulation
        if simulations[name].generate:
            return [simulations.generation(name).seed]
        return [SEED, zlib.crc32(name.encode())]

    rule place_galaxies:
        """Draw galaxies in the haloes, and measure their statistics."""
        localrule: is_quick(0.5e-6)
        input:
            haloes=rules.find_haloes.output.haloes,
            long_waves=rules.measure_matter.output.long_waves,
        output:
            galaxies=BOX / "galaxies.hdf5",
            tables=tables_of("galaxies"),
        log:
            LOGS / "place_galaxies/{simulation}{epoch}.log",
        params:
            **job(
                "catalogues.place_galaxies",
                measuring("galaxies"),
                model=CATALOGUES.galaxies,
                seeds=box_seeds,
            ),
        resources:
            **serial_resources(mem_mb=lambda w: meshes_mb(w) + per_particle(2e-6)(w), seconds=60),
        shell:
            RUN

    BOX_RESULTS += rules.place_galaxies.output

TABLES = [table for tracer in CATALOGUES.tracers for table in tables_of(tracer)]
BOX_RESULTS += [BOX / "predicted.hdf5"] * CATALOGUES.keep_particles


rule plot_statistics:
    localrule: True
    input:
        tables=TABLES,
    output:
        figures=multiext(str(FIGURES / "statistics_{simulation}{epoch}"), ".png", ".pdf"),
    log:
        LOGS / "plot_statistics/{simulation}{epoch}.log",
    params:
        **job("catalogues.plot_statistics", name=lambda wildcards: wildcards.simulation),
    shell:
        RUN


DISCARDED = RESULTS / "simulations/{simulation}/discarded.json"


@cache
def users_places():
    """The files that the config names as snapshots, and their folders, however they are spelt."""
    own = [(n, role) for n in simulations.configured for role in ROLES if getattr(simulations[n], role)]
    files = {Path(os.path.realpath(file)) for pair in own for file in simulations.files(*pair)}
    return files | {file.parent for file in files}


def is_declared(path):
    place = Path(os.path.realpath(path))
    return place in users_places() or parts_folder(place) in users_places()


def made_snapshots(wildcards):
    """The log of the job behind each snapshot that the workflow may make of a simulation."""
    name = wildcards.simulation
    paths = [*simulations.made_snapshots(name), *of_boxes([BOX / "predicted.hdf5"], name)]
    makers = {path: maker_of(path) for path in paths if not is_declared(path)}
    return {path: maker.log for path, maker in makers.items() if maker}


def uses_of_particles(wildcards):
    name = wildcards.simulation
    if any(map(Path.exists, made_snapshots(wildcards))):  # perhaps made anew since the last time
        workflow.dag.forcefiles.add(str(DISCARDED).format(simulation=name))
    uses = [RESULTS / "emulation/model.h5"] * (name in simulations.train)
    if name in MEASURED:
        uses += of_boxes(BOX_RESULTS + [BOX / "scores.json"] * simulations.has_exact(name), name)
    return uses


if not CATALOGUES.keep_particles:

    rule discard_particles:
        """Remove the snapshots that the workflow made, once all has been taken from them."""
        localrule: is_quick(0.1e-6)
        input:
            uses_of_particles,
        output:
            record=DISCARDED,
        log:
            LOGS / "discard_particles/{simulation}.log",
        params:
            **job("discarding.discard_particles", snapshots=made_snapshots, results=RESULTS),
        resources:
            **serial_resources(seconds=per_particle(0.2e-6)),
        shell:
            RUN

    TARGETS += expand(DISCARDED, simulation=set(simulations.train) - set(MEASURED))


def results_of(name):
    """All that is kept of a predicted simulation, but for its scores."""
    record = Path(str(DISCARDED).format(simulation=name))
    return of_boxes(BOX_RESULTS, name) + [record] * (not CATALOGUES.keep_particles)


SEEDED = {member for members in simulations.realisations.values() for member in members}
for number, name in enumerate(name for name in MEASURED if name not in SEEDED):
    figures = of_boxes(rules.plot_statistics.output, name) if number < MOST_DRAWN else []
    TARGETS += results_of(name) + figures
    for epoch in simulations.epochs(name):
        tables = [str(table).format(simulation=name, epoch=epoch) for table in TABLES]
        pictures = [FIGURES / f"statistics_{name}{epoch}.png"] * bool(figures)
        REPORT += [
            chapter("catalogues.statistics_chapter", name=name + epoch, tables=tables, pictures=pictures)
        ]
