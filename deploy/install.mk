PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/.*SMD_VERSION "\(.*\)"/\1/p' base/version.h)
MAN_PAGES := $(patsubst deploy/%.scd,$(BUILD)/%,$(wildcard deploy/man/*.scd))
ROOT = $(DESTDIR)$(PREFIX)
# For other programs to use: alert rules, a dashboard, a scheduler's hooks.
EXTRAS := $(filter-out deploy/debian deploy/drills deploy/man deploy/systemd,\
                       $(patsubst %/,%,$(wildcard deploy/*/)))
DEB_ROOT := $(BUILD)/package

.PHONY: install deb

# A line that starts with @ stands for that command's output, so no page can fall out of date.
$(BUILD)/man/%: deploy/man/%.scd $(BUILD)/smd $(BUILD)/smctl
	@mkdir -p $(@D)
	@awk '/^@/ { fflush(); system("$(BUILD)/" substr($$0, 2)); next } { print }' $< | scdoc >$@

unit = sed 's|@PREFIX@|$(PREFIX)|; s|@ON@|$(2)|; s|@FOLDER@|$(3)|; s|@FLAGS@|$(4)|' \
	deploy/systemd/smd.service.in >$(ROOT)/lib/systemd/system/$(1).service

install: all $(MAN_PAGES)
	install -D $(BUILD)/smd $(ROOT)/sbin/smd
	install -D $(BUILD)/smctl $(ROOT)/bin/smctl
	install -d $(DESTDIR)/etc/smd $(ROOT)/lib/systemd/system $(ROOT)/share/smd
	$(call unit,smd,,smd,)
	$(call unit,smd@, for %i,smd-%i, --config /etc/smd/%i.conf --state-dir /var/lib/smd-%i --socket /run/smd-%i/control)
	install -Dm644 -t $(ROOT)/lib/systemd/system-preset deploy/systemd/50-smd.preset
	install -Dm644 deploy/systemd/smd.sysusers $(ROOT)/lib/sysusers.d/smd.conf
	install -Dm644 deploy/systemd/smd.modules $(ROOT)/lib/modules-load.d/smd.conf
	install -Dm644 deploy/systemd/90-smd.rules $(ROOT)/lib/udev/rules.d/90-smd.rules
	test -e $(DESTDIR)/etc/logrotate.d/smd || install -Dm644 deploy/smd.logrotate $(DESTDIR)/etc/logrotate.d/smd
	install -Dm644 deploy/completion.bash $(ROOT)/share/bash-completion/completions/smctl
	ln -sf smctl $(ROOT)/share/bash-completion/completions/smd
	for page in $(MAN_PAGES); do install -Dm644 -t $(ROOT)/share/man/man$${page##*.} $$page; done
	install -Dm644 -t $(ROOT)/share/doc/smd README.md LICENSE deploy/smd.conf.example
	cp -R docs $(ROOT)/share/doc/smd/
	cp -R deploy/drills $(EXTRAS) $(ROOT)/share/smd/

deb:
	@deploy/install-packages build package
	rm -rf $(DEB_ROOT)
	@$(MAKE) install PREFIX=/usr DESTDIR=$(DEB_ROOT)/smd
	strip $(DEB_ROOT)/smd/usr/sbin/smd $(DEB_ROOT)/smd/usr/bin/smctl
	install -D -t $(DEB_ROOT)/smd/DEBIAN deploy/debian/postinst deploy/debian/prerm
	echo /etc/logrotate.d/smd >$(DEB_ROOT)/smd/DEBIAN/conffiles
	install -Dm644 /dev/null $(DEB_ROOT)/debian/control
	depends=$$(cd $(DEB_ROOT) && dpkg-shlibdeps -O smd/usr/sbin/smd smd/usr/bin/smctl) && \
	sed "s/@VERSION@/$(VERSION)/; s/@ARCHITECTURE@/$$(dpkg --print-architecture)/; s/@DEPENDS@/$${depends#*=}/" \
	    deploy/debian/control >$(DEB_ROOT)/smd/DEBIAN/control
	dpkg-deb --root-owner-group --build $(DEB_ROOT)/smd $(BUILD)
