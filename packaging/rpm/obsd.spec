# Build with `make rpm`. The package names are Fedora's.
%{!?_unitdir: %global _unitdir %{_prefix}/lib/systemd/system}
%{!?_sysusersdir: %global _sysusersdir %{_prefix}/lib/sysusers.d}

Name:           obsd
Version:        0.1.0
Release:        1%{?dist}
Summary:        Crash observer that says who destroyed the object
# The BPF program is dual-licensed; libiberty's demanglers and uthash are linked in.
License:        MIT AND (MIT OR GPL-2.0-only) AND LGPL-2.0-or-later AND GPL-2.0-or-later AND BSD-1-Clause
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  binutils-devel
BuildRequires:  bpftool
BuildRequires:  clang
BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  pkgconfig(capstone)
BuildRequires:  pkgconfig(jansson)
BuildRequires:  pkgconfig(libbpf)
BuildRequires:  pkgconfig(libcurl)
BuildRequires:  pkgconfig(libdw)
BuildRequires:  pkgconfig(libelf)
BuildRequires:  pkgconfig(liblzma)
BuildRequires:  pkgconfig(libmicrohttpd)
BuildRequires:  pkgconfig(libseccomp)
BuildRequires:  pkgconfig(libsystemd)
BuildRequires:  pkgconfig(sqlite3)
BuildRequires:  pkgconfig(yaml-0.1)
BuildRequires:  pkgconfig(zlib)
BuildRequires:  systemd-rpm-macros
BuildRequires:  uthash-devel
Requires(pre):  /usr/bin/systemd-sysusers
Suggests:       elfutils-debuginfod-client
%{?systemd_ordering}

%description
obsd uses eBPF to follow the lifetimes of objects in unmodified, stripped,
optimised programs. When a process crashes, it reports who destroyed the object
that the process crashed on, when, on which thread and from where.

%prep
%autosetup

%build
%{?set_build_flags}
%make_build

%install
%make_install PREFIX=%{_prefix} SYSCONFDIR=%{_sysconfdir} UNITDIR=%{_unitdir} \
    SYSUSERSDIR=%{_sysusersdir}

%pre
echo 'g obsd -' | systemd-sysusers --replace=%{_sysusersdir}/obsd.conf -

%post
%{?systemd_post:%systemd_post obsd.service}

%preun
%{?systemd_preun:%systemd_preun obsd.service}

%postun
%{?systemd_postun_with_restart:%systemd_postun_with_restart obsd.service}

%files
%license LICENSE
%doc %{_datadir}/doc/obsd
%dir %{_sysconfdir}/obsd
%dir %{_sysconfdir}/obsd/rules.d
%config(noreplace) %{_sysconfdir}/obsd/obsd.yaml
%{_bindir}/obsctl
%{_bindir}/obsd
%{_datadir}/bash-completion/completions/obsctl
%{_datadir}/bash-completion/completions/obsd
%{_datadir}/obsd
%{_datadir}/zsh/site-functions/_obsctl
%{_mandir}/man1/obsctl.1*
%{_mandir}/man8/obsd.8*
%{_sysusersdir}/obsd.conf
%{_unitdir}/obsd.service
