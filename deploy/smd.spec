# UNTESTED on an RPM distribution. It builds on Debian with `rpmbuild --nodeps`, which leaves the
# names of its dependencies and its scriptlets unchecked.
Name:           smd
Version:        0.2.0
Release:        1%{?dist}
Summary:        Highly available InfiniBand subnet manager
License:        BSD-2-Clause
Source0:        smd-%{version}.tar.gz
BuildRequires:  gcc make pkgconf scdoc systemd-rpm-macros rdma-core-devel libuv-devel
BuildRequires:  protobuf-c-devel protobuf-c-compiler libconfig-devel sqlite-devel openssl-devel
BuildRequires:  jansson-devel libsmartcols-devel systemd-devel libmicrohttpd-devel uthash-devel
BuildRequires:  libxcrypt-devel libzstd-devel libcurl-devel

%description
Several smd daemons elect a master. The standbys mirror its state, and take
over without moving a LID or rewriting a table. Installing this package does
not start it.

%prep
%autosetup

%build
%make_build CFLAGS="%{optflags}" LDFLAGS="%{?build_ldflags}"

%install
%make_install PREFIX=/usr

%pre
getent passwd smd >/dev/null || useradd -r -U -d /var/lib/smd -s /sbin/nologin smd

%preun
%systemd_preun smd.service

%files
/usr/sbin/smd
/usr/bin/smctl
/usr/lib/systemd/system/smd*.service
/usr/lib/systemd/system-preset/50-smd.preset
/usr/lib/sysusers.d/smd.conf
/usr/lib/modules-load.d/smd.conf
/usr/lib/udev/rules.d/90-smd.rules
/usr/share/bash-completion/completions/sm*
/usr/share/doc/smd
/usr/share/man/man?/sm*
/usr/share/smd
%dir /etc/smd
%config(noreplace) /etc/logrotate.d/smd
