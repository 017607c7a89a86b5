ARG BASE=python:3.13-slim-bookworm

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python3 -m venv /opt/tenfold
WORKDIR /src
COPY requirements/serve.txt ./
# pyvips is published only as source, and needs no compiler.
RUN /opt/tenfold/bin/pip install --only-binary :all: --no-binary pyvips -r serve.txt
COPY . .
# pip compiles the bytecode of all that it installs.
RUN /opt/tenfold/bin/pip install --no-deps . && /opt/tenfold/bin/pip uninstall -y pip

FROM ${BASE}
# The base image ships its standard library without bytecode, and cannot write any when read-only.
RUN python3 -m compileall -q -x '/(test|site-packages|lib2to3)/' \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && useradd --uid 10001 --home-dir /tmp --no-create-home tenfold \
    && install -d -o tenfold /models /feedback
COPY --from=build /opt/tenfold /opt/tenfold
# Huge pages spare large pictures most of their page faults.
ENV PATH=/opt/tenfold/bin:$PATH HOME=/tmp TENFOLD_HOST=0.0.0.0 GLIBC_TUNABLES=glibc.malloc.hugetlb=1
USER 10001
WORKDIR /models
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=3s --start-period=10s CMD ["python3", "-I", "-m", "app.healthcheck"]
ENTRYPOINT ["tenfold"]
CMD ["serve"]
