# An ordinary Cobaya input, which needs no download. Put your own in its place.
theory:
  camb:
likelihood:
  H0.riess2020:
  matter:
    external: "lambda _self: -((_self.provider.get_param('omegam') - 0.33) / 0.02) ** 2 / 2"
    requires: [omegam]
  # bao.desi_dr2: # after  cobaya-install lcdm.yaml
params:
  H0: {prior: {min: 50, max: 90}, ref: 70, proposal: 1, latex: H_0}
  omch2: {prior: {min: 0.05, max: 0.3}, ref: 0.14, proposal: 0.01, latex: \Omega_c h^2}
  ombh2: 0.0222
  omegam: {latex: \Omega_m} # derived
  age: {latex: t_0} # derived, in Gyr
