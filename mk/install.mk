# Installation and packages. The programs look for the shipped packs in ../share/obsd/rules, so
# bin/ and share/ cannot be moved apart.

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX:/=)),/etc,$(PREFIX)/etc)
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions

SHARE = $(DESTDIR)$(PREFIX)/share
ETC = $(DESTDIR)$(SYSCONFDIR)/obsd
INSTALL_DATA := install -D -m 644
# $(call fill_in,TEMPLATE,FILE)
fill_in = sed 's|@BINDIR@|$(PREFIX)/bin|g; s|@SYSCONFDIR@|$(SYSCONFDIR)|g; s|@PREFIX@|$(PREFIX)|g; \
	s|@VERSION@|$(VERSION)|g' $(1) | $(INSTALL_DATA) /dev/stdin "$(2)"

.PHONY: install uninstall deb dist rpm

install: all ## install under PREFIX (default /usr/local), within DESTDIR if set
	$(Q)install -D -m 755 -t "$(DESTDIR)$(PREFIX)/bin" $(BUILD)/obsd $(BUILD)/obsctl
	$(Q)$(INSTALL_DATA) -t "$(SHARE)/obsd/rules" rules/*.yaml
	$(Q)$(INSTALL_DATA) -t "$(SHARE)/obsd/monitoring" packaging/monitoring/*.*
	$(Q)$(foreach page,$(wildcard *.md),$(INSTALL_DATA) $(page) "$(SHARE)/doc/obsd/$(page)" &&) true
	$(Q)$(INSTALL_DATA) -t "$(SHARE)/doc/obsd/docs" docs/*.*
	$(Q)$(call fill_in,packaging/man/obsctl.1,$(SHARE)/man/man1/obsctl.1)
	$(Q)$(call fill_in,packaging/man/obsd.8,$(SHARE)/man/man8/obsd.8)
	$(Q)$(INSTALL_DATA) packaging/completion/obsctl.bash "$(SHARE)/bash-completion/completions/obsctl"
	$(Q)ln -sf obsctl "$(SHARE)/bash-completion/completions/obsd"
	$(Q)$(INSTALL_DATA) packaging/completion/obsctl.zsh "$(DESTDIR)$(ZSHDIR)/_obsctl"
	$(Q)$(call fill_in,packaging/obsd.service,$(DESTDIR)$(UNITDIR)/obsd.service)
	$(Q)$(INSTALL_DATA) packaging/obsd.sysusers "$(DESTDIR)$(SYSUSERSDIR)/obsd.conf"
	$(Q)install -d -m 755 "$(ETC)" "$(ETC)/rules.d"
	$(Q)test -e "$(ETC)/obsd.yaml" || $(INSTALL_DATA) packaging/obsd.yaml "$(ETC)/obsd.yaml"
	@$(if $(DESTDIR),,echo 'Installed in $(PREFIX). $(if $(filter /etc,$(SYSCONFDIR)),$(START_HINT))')

START_HINT := To start the service: systemd-sysusers && systemctl enable --now obsd

uninstall: ## remove what `install` installed, but not the configuration or the incidents
	$(Q)rm -f "$(DESTDIR)$(PREFIX)/bin/obsd" "$(DESTDIR)$(PREFIX)/bin/obsctl" \
		"$(SHARE)/man/man1/obsctl.1" "$(SHARE)/man/man8/obsd.8" \
		"$(SHARE)/bash-completion/completions/obsctl" "$(SHARE)/bash-completion/completions/obsd" \
		"$(DESTDIR)$(ZSHDIR)/_obsctl" "$(DESTDIR)$(UNITDIR)/obsd.service" \
		"$(DESTDIR)$(SYSUSERSDIR)/obsd.conf"
	$(Q)rm -rf "$(SHARE)/obsd" "$(SHARE)/doc/obsd"

# The date of the last commit, so that one commit always gives the same package.
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || stat -c %Y Makefile)
DEB_TREE := $(BUILD)/deb/tree

deb: ## make a Debian package of this build, in build/deb
	@scripts/setup build deb
	@$(MAKE) $(PARALLEL) all
	$(Q)rm -rf $(BUILD)/deb && mkdir -p $(DEB_TREE) && cp -r packaging/debian $(DEB_TREE)
	$(Q)sed -i "s/@VERSION@/$(VERSION)/; s/@DATE@/$$(date -uR -d @$(SOURCE_DATE_EPOCH))/" \
		$(DEB_TREE)/debian/changelog
	$(Q)cd $(DEB_TREE) && MAKEFLAGS= OBSD_SOURCE="$(CURDIR)" OBSD_BUILD="$(BUILD)" \
		dpkg-buildpackage --build=binary --no-sign --no-check-builddeps >../log 2>&1 || \
		{ cat ../log; exit 1; }
	@ls $(BUILD)/deb/obsd_*.deb

dist: ## make a source archive of the last commit, in build/
	$(Q)mkdir -p $(BUILD)
	$(Q)git archive --prefix=obsd-$(VERSION)/ -o $(BUILD)/obsd-$(VERSION).tar.gz HEAD

rpm: dist ## make an RPM of the last commit, in build/rpm
	$(Q)rpmbuild -bb --define '_topdir $(abspath $(BUILD))/rpm' \
		--define '_sourcedir $(abspath $(BUILD))' $(RPMFLAGS) packaging/rpm/obsd.spec
