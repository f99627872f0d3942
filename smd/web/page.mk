# assets.c takes the page in with .incbin, which the compiler's list of dependencies misses.
$(call objects,smd/web/assets.c): $(wildcard smd/web/page/*)

.PHONY: lint-page
lint: lint-page

lint-page:
	@deploy/install-packages lint
	NODE_PATH=/usr/share/nodejs:/usr/lib/nodejs eslint --format unix smd/web/page
