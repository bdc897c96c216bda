FROM python:3.14-slim-trixie AS build
RUN pip install --no-cache-dir uv==0.14.1
WORKDIR /src
COPY pyproject.toml requirements.lock README.md ./
COPY ifsce ifsce
# As constraints, the pins fix every version and bring in none of the development tools.
RUN python -m venv --without-pip /opt/ifsce \
    && uv pip install --python /opt/ifsce/bin/python --no-cache --compile-bytecode \
        --constraints requirements.lock --build-constraints requirements.lock .

FROM python:3.14-slim-trixie
COPY --from=build /opt/ifsce /opt/ifsce
# USER lets libraries name whichever id the container is given. Prefect phones home unless told not to.
ENV PATH=/opt/ifsce/bin:$PATH \
    USER=ifsce \
    HOME=/home/ifsce \
    NUMBA_CACHE_DIR=/var/cache/ifsce \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false
# Both folders must suit any id, since Compose runs the containers as the owner of the results.
RUN useradd --uid 1000 --no-create-home ifsce \
    && install -d -m 1777 /home/ifsce /var/cache/ifsce \
    && python -c "from ifsce.pipeline.compiled.kernels import compile_all; compile_all()" \
    && chmod -R a+rwX /var/cache/ifsce
USER 1000:1000
WORKDIR /home/ifsce
CMD ["ifsce", "--help"]
