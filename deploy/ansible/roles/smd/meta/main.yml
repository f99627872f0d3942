galaxy_info:
  author: The smd authors
  description: Installs, configures and upgrades a cluster of smd, one member at a time.
  license: See the file LICENSE of smd
  min_ansible_version: "2.14"
dependencies: []
