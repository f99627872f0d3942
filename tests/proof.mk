# make prove        SPIN checks a model of the election; see docs/proof.md
# make prove-deep   one more search, which needs more memory

.PHONY: prove prove-deep

prove prove-deep:
	@deploy/install-packages prove
	@python3 -B tests/proof/prove.py build/$@ $(if $(filter prove-deep,$@),--deep)
