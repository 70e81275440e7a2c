name: pantile
build:
  cmake: .
  kconfig: Kconfig
