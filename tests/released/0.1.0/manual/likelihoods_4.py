import cobaya

info = {
    "likelihood": {"mine": "lambda a: -(a - 1) ** 2 / 2"},
    "params": {"a": {"prior": {"min": -9, "max": 9}}},
    "sampler": {"cosmoloom.constraints.cobaya_sampler.Search": None},
}
_, sampler = cobaya.run(info)
print(sampler.products()["summary"]["intervals"])
